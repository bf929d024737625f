package mapping_test

import (
	"errors"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/integration/mapping"
)

func tableOf(keys ...string) mapping.Table[string] {
	table := mapping.Table[string]{}
	for _, key := range keys {
		table[key] = key
	}
	return table
}

func valid(string) error { return nil }

func TestTheMostSpecificEntryWins(t *testing.T) {
	table := tableOf("*", "shop-*", "shop-*-eu", "*.fifo1", "shop-a", "ab*bc")
	require.Empty(t, table.Problems("queues", valid))
	for name, want := range map[string]string{
		"shop-a": "shop-a", "shop-ab": "shop-*", "shop-": "shop-*", "shop-a-eu": "shop-*-eu", "shop-eu": "shop-*",
		"shop-a.fifo1": "*.fifo1", "abbc": "ab*bc", "abc": "*", "Shop-a": "*",
		"": "", "*": "", "shop-*": "", "shop-a/b": "", "shop-..": "", "shop-a b": "", "shop-é": "", "shop-a\n": "",
	} {
		key, entry := table.Find(name)
		assert.Equal(t, [2]string{want, want}, [2]string{key, entry}, name)
	}
}

func TestProblems(t *testing.T) {
	for want, table := range map[string]mapping.Table[string]{
		"jobs[etl*]: is no more specific than *-eu": tableOf("etl*", "*-eu"),
		"jobs[*a*]: must be a bare name":            tableOf("*a*"),
		"jobs[etl:3]: must be a bare name":          tableOf("etl:3"),
		"jobs[]: must be a bare name":               tableOf(""),
	} {
		assert.Contains(t, strings.Join(table.Problems("jobs", valid), "\n"), want)
	}
	assert.Equal(t, []string{"jobs[a]: bad"}, tableOf("a").Problems("jobs", func(string) error { return errors.New("bad") }))
}

func randomText(random *rand.Rand, longest int, parts ...string) (text string) {
	for range random.IntN(longest + 1) {
		text += parts[random.IntN(len(parts))]
	}
	return text
}

func TestPatternsAreRefusedOnlyIfANameWouldHaveNoOneEntry(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	part := func() string { return randomText(random, 2, "a", "b") }
	for range 2000 {
		a, b := part()+"*"+part(), part()+"*"+part()
		tie := false
		for _, start := range []string{a, b} {
			for _, end := range []string{a, b} {
				prefix, _, _ := strings.Cut(start, "*")
				_, suffix, _ := strings.Cut(end, "*")
				name := prefix + "c" + suffix
				first, _ := tableOf(a).Find(name)
				second, _ := tableOf(b).Find(name)
				tie = tie || first != "" && first != second && len(first) == len(second)
			}
		}
		require.Equal(t, tie, len(tableOf(a, b).Problems("", valid)) > 0, "%s and %s", a, b)
	}
}

func TestANameStaysTextInAURL(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	accepted := 0
	for range 5000 {
		name := randomText(random, 4, "a", "b-", "Z", ".", "..", "/", "@", ":", "?", "#", "&", "%2e", `\`, " ", "\n", "{name}")
		if text, err := mapping.URL("http://{name}.shop.svc:80/f").For(name); err == nil {
			accepted++
			u, err := url.Parse(text)
			require.NoError(t, err)
			require.Equal(t, []string{strings.ToLower(name), "shop", "svc:80"}, strings.Split(u.Host, "."))
			require.Equal(t, "/f", u.RequestURI())
		}
		if text, err := mapping.URL("http://shop/f/{name}/run?f={name}&v=1").For(name); err == nil {
			u, err := url.Parse(text)
			require.NoError(t, err)
			require.Equal(t, []string{"", "f", name, "run"}, strings.Split(u.JoinPath().Path, "/"))
			require.Equal(t, url.Values{"f": {name}, "v": {"1"}}, u.Query())
		}
	}
	assert.Greater(t, accepted, 50)
}

func TestValidatingAURL(t *testing.T) {
	for _, good := range []mapping.URL{"http://{name}:8080", "https://a/{name}?key=1"} {
		assert.NoError(t, good.Validate())
	}
	for _, bad := range []mapping.URL{"", "a/b", "{name}://a", "http://a:{name}", "http://{name}@a", "http://a/{Name}", "http://:80"} {
		assert.Error(t, bad.Validate(), bad)
	}
	assert.Equal(t, "https://b.a:1", mapping.URL("https://{name}.a:1/key?key=1").Shown("b"))
}
