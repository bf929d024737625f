package pattern

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type generator struct{ *rand.Rand }

func (g generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) some(most int, item func() string) string {
	items := make([]string, 1+g.IntN(most))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, ",")
}

func (g generator) name() string { return g.oneOf(`"a":`, `"b":`, `"c":`, `"a.b":`) }
func (g generator) text() string { return g.oneOf(`""`, `"x"`, `"xy"`, `"yx"`, `"X"`, `"1"`) }
func (g generator) value() string {
	return g.oneOf(g.text(), g.text(), `1`, `1.0`, `2`, `null`, g.number(), g.address())
}

func (g generator) number() string {
	return g.oneOf(`-2`, `-1.5`, `-0.0`, `0`, `1e-9`, `1`, `1.5`, `3`)
}

func (g generator) address() string {
	return g.oneOf(`"10.0.0.1"`, `"10.0.1.9"`, `"a00::1"`, `"::ffff:10.0.0.1"`)
}

func (g generator) span() string {
	return g.oneOf(
		`{"numeric":[`+g.oneOf(`"="`, `"<"`, `"<="`, `">"`, `">="`)+`,`+g.number()+`]}`,
		`{"numeric":[`+g.oneOf(`">=",-2,"<",-1`, `">",-1,"<=",0`, `">=",0,"<",1`, `">=",1,"<=",1.5`)+`]}`,
		`{"cidr":`+g.oneOf(`"10.0.0.0/24"`, `"10.0.0.7/23"`, `"0.0.0.0/0"`, `"A00::/8"`)+`}`)
}

func (g generator) test() string {
	return g.oneOf(g.value(), g.value(), g.value(), g.span(), `{"prefix":`+g.text()+`}`, `{"suffix":`+g.text()+`}`,
		g.oneOf(`{"exists":true}`, `{"exists":false}`, `{"wildcard":"x*y"}`, `{"wildcard":"*yx"}`,
			`{"anything-but":"x"}`, `{"equals-ignore-case":"x"}`, `{"numeric":[">",1]}`))
}

func (g generator) pattern(depth int) string {
	return "{" + g.some(3, func() string {
		switch n := g.IntN(8); {
		case depth > 0 && n == 0:
			return `"$or":[` + g.pattern(0) + "," + g.pattern(0) + "]"
		case depth > 0 && n < 3:
			return g.name() + g.pattern(depth-1)
		}
		return g.name() + "[" + g.some(3, g.test) + "]"
	}) + "}"
}

func (g generator) event(depth int) string {
	item := func() string {
		if depth > 0 && g.IntN(3) == 0 {
			return g.event(depth - 1)
		}
		return g.value()
	}
	return "{" + g.some(5, func() string { return g.name() + g.oneOf(item(), "["+g.some(3, item)+"]") }) + "}"
}

func TestTheIndexAgreesWithMatchingOneByOne(t *testing.T) {
	matches := 0
	for seed := range uint64(30) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		patterns := make([]*Pattern, g.IntN(200))
		for i := range patterns {
			patterns[i] = mustParse(t, g.pattern(1))
		}
		index := NewIndex(patterns)
		for range 50 {
			text := g.event(2)
			event := mustParseEvent(t, text)
			var want []int
			for i, p := range patterns {
				if p.Matches(event) {
					want = append(want, i)
				}
			}
			require.Equal(t, want, index.Match(event), "seed %d: %s", seed, text)
			matches += len(want)
		}
	}
	assert.Greater(t, matches, 1000)
}

const order = `{"source":"shop7","detail-type":"Order","detail":{"tenant":"t7","tier":0,"key":"in/7/a.csv","f7":"on","total":75,"ip":"10.0.7.9"}}`

// ruleSets make the nth of many rules. Only rule 7 matches the order.
var ruleSets = map[string]func(n int) string{
	"sources": func(n int) string { return fmt.Sprintf(`{"source":["shop%d"],"detail-type":["Order"]}`, n) },
	"details": func(n int) string {
		return fmt.Sprintf(`{"source":["shop7"],"detail-type":["Order"],"detail":{"tenant":["t%d"]}}`, n)
	},
	"prefixes": func(n int) string {
		return fmt.Sprintf(`{"source":["shop7"],"detail":{"key":[{"prefix":"in/%d/"}]}}`, n)
	},
	"any case": func(n int) string { return fmt.Sprintf(`{"detail":{"tenant":[{"equals-ignore-case":"T%d"}]}}`, n) },
	"fields":   func(n int) string { return fmt.Sprintf(`{"source":["shop7"],"detail":{"f%d":["on"]}}`, n) },
	"networks": func(n int) string { return fmt.Sprintf(`{"detail":{"ip":[{"cidr":"10.%d.%d.0/24"}]}}`, n/256, n%256) },
	"numbers":  func(n int) string { return fmt.Sprintf(`{"detail":{"total":[{"numeric":["=",%d]}]}}`, 10*n+5) },
	"pairs":    func(n int) string { return fmt.Sprintf(`{"detail":{"tenant":["t%d"],"tier":[%d]}}`, n%100, n/100) },
}

func indexOf(t testing.TB, count int, rule func(int) string) *Index {
	patterns := make([]*Pattern, count)
	for n := range patterns {
		patterns[n] = mustParse(t, rule(n))
	}
	return NewIndex(patterns)
}

func TestAnEventIsTriedAgainstFewOfManyRules(t *testing.T) {
	event := mustParseEvent(t, order)
	for name, rule := range ruleSets {
		s := indexOf(t, 10_000, rule).search(event)
		assert.True(t, s.met[7], name)
		assert.LessOrEqual(t, len(s.met), smallGroup, name)
	}
}

// A range is tried if it shares its first bits with the number, which a few of its neighbours do.
func TestANumberIsTriedAgainstFewOfManyRanges(t *testing.T) {
	index := indexOf(t, 10_000, func(n int) string { return fmt.Sprintf(`{"total":[{"numeric":[">=",%d,"<",%d]}]}`, 10*n, 10*n+10) })
	for _, n := range []int{0, 7, 4096, 9999} {
		s := index.search(mustParseEvent(t, fmt.Sprintf(`{"total":%d}`, 10*n+5)))
		assert.True(t, s.met[n], n)
		assert.Less(t, len(s.met), 20, n)
	}
}

func BenchmarkMatch(b *testing.B) {
	for name, rule := range ruleSets {
		for _, count := range []int{10, 10_000} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				index := indexOf(b, count, rule)
				for b.Loop() {
					index.Match(mustParseEvent(b, order))
				}
			})
		}
	}
}
