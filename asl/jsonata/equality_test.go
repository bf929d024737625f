package jsonata_test

import (
	"fmt"
	"testing"

	"github.com/stepstead/stepstead/asl/jsonata"
)

func TestEqualities(t *testing.T) {
	for source, want := range map[string]string{
		`a.b = -1`:                             `[{[a b] -1}]`,
		"('x' = a.`b.c`) and c > 1 and d=true": `[{[a b.c] x} {[d] true}]`,
		`a = 1 or b = 2`:                       `[]`,
		`a != 1`:                               `[]`,
		`$not(a = 1)`:                          `[]`,
		`a[0].b = 1`:                           `[]`,
		`a.b[] = 1`:                            `[]`,
		`a.* = 1`:                              `[]`,
		`a = b`:                                `[]`,
		`(a = 1; true)`:                        `[]`,
		`(a = 1) = false`:                      `[]`,
	} {
		expr, err := jsonata.Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(expr.Equalities()); got != want {
			t.Errorf("%s has %s, want %s", source, got, want)
		}
	}
}
