package engine

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAnExcerptIsMarkedWhereItIsCut(t *testing.T) {
	for text, want := range map[string]Excerpt{
		`{"a":1}`:                       `{"a":1}`,
		`["<"]`:                         `["<"]`,
		`["<","<"]`:                     `["<","… cut here, of 9 bytes"]`,
		`"more than there is room for"`: `"… cut here, of 29 bytes"`,
		`{"a":[1,2,3],"bb":4}`:          `{"a":[1,2,3],"…":"… cut here, of 20 bytes"}`,
		`{"a":{"b":"long enough"}}`:     `{"a":{"b":"… cut here, of 25 bytes"}}`,
		`[1,1234567890123456]`:          `[1,"… cut here, of 20 bytes"]`,
	} {
		if got := excerpt(text, 16); got != want {
			t.Errorf("%s is shown as %s, want %s", text, got, want)
		}
	}
}

func TestAnExcerptIsJSONOfABoundedSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var generate func(depth int) string
	generate = func(depth int) string {
		kind := random.IntN(2 + min(depth, 3))
		switch kind {
		case 0:
			return "12345"
		case 1:
			return `"` + strings.Repeat([]string{"é", "<", `\"`, `\ud800`}[random.IntN(4)], random.IntN(30)) + `"`
		case 2:
			return "[" + generate(depth-1) + ", " + generate(depth-1) + "]"
		default:
			return `{"a":` + generate(depth-1) + `,"a":` + generate(depth-1) + "}"
		}
	}
	for range 2000 {
		text, limit := generate(6), random.IntN(300)
		if encoded, err := json.Marshal(excerpt(text, limit)); err != nil || len(encoded) > limit+60 {
			t.Fatalf("within %d bytes, %s is shown as %s: %v", limit, text, encoded, err)
		}
	}
}
