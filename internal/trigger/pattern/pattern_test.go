package pattern

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mustParse(t testing.TB, text string) *Pattern {
	t.Helper()
	p, err := Parse(text)
	require.NoError(t, err, text)
	return p
}

func mustParseEvent(t testing.TB, text string) *Event {
	t.Helper()
	event, err := ParseEvent([]byte(text))
	require.NoError(t, err, text)
	return event
}

func TestAnswersRecordedFromAWS(t *testing.T) {
	lines, err := os.ReadFile("../../../../shared/events/patterns.jsonl")
	if err != nil {
		t.Skip("the recorded answers are not beside this checkout:", err)
	}
	require.NotEmpty(t, lines)
	for line := range bytes.Lines(lines) {
		var recorded struct {
			ID       string         `json:"id"`
			Event    jsontext.Value `json:"event"`
			Pattern  jsontext.Value `json:"pattern"`
			Expected any            `json:"expected"`
		}
		require.NoError(t, json.Unmarshal(line, &recorded, lenient...))
		var got any = "invalid"
		if p, err := Parse(string(recorded.Pattern)); err == nil {
			got = p.Matches(mustParseEvent(t, string(recorded.Event)))
		}
		assert.Equal(t, recorded.Expected, got, recorded.ID)
	}
}

func TestMatching(t *testing.T) {
	const people = `{"p":[{"first":"Ann","last":"Lee"},{"first":"Bo","last":"Ray","pet":[{"is":"cat"}]}]}`
	for _, c := range []struct {
		pattern, event string
		want           bool
	}{
		{`{"p":{"first":["Ann"],"last":["Lee"]}}`, people, true},
		{`{"p":{"first":["Ann"],"last":["Ray"]}}`, people, false},
		{`{"p":{"first":["Bo"],"pet":{"is":["cat"]}}}`, people, true},
		{`{"p":{"first":["Ann"],"pet":{"is":[{"exists":false}]}}}`, people, true},
		{`{"p":{"pet":{"is":[{"exists":false}]}}}`, people, false},
		{`{"p":{"age":[{"exists":false}]}}`, people, true},
		{`{"p":[{"exists":true}]}`, people, false},
		{`{"a":[2]}`, `{"a":[[1],[[2]]]}`, true},
		{`{"a":[1],"a.b":[2]}`, `{"a":[1,{"b":2}]}`, true},
		{`{"a":[{"exists":false}]}`, `{"a":[]}`, true},
		{`{"a":[{"exists":true}]}`, `{"a":null}`, true},
		{`{"a.b":[1]}`, `{"a":{"b":1}}`, true},
		{`{"a":{"b":[1]}}`, `{"a.b":1}`, true},
		{`{"a":[1],"a":[2]}`, `{"a":1}`, false},
		{`{"a":[1],"a":[2]}`, `{"a":2}`, true},
		{`{"a":{"b":[1]},"a":{"c":[2]}}`, `{"a":{"c":2}}`, false},
		{`{"a":[1],"$or":[{"a":[2]},{"b":[3]}]}`, `{"a":2}`, true},
		{`{"$or":[{"a":[1]},{"b":[1],"$or":[{"c":[1]},{"d":[1]}]}]}`, `{"b":1,"d":1}`, true},
		{`{"$or":[{"a":[1]},{"b":[1],"$or":[{"c":[1]},{"d":[1]}]}]}`, `{"c":1,"d":1}`, false},
		{`{"a":[3e2]}`, `{"a":300}`, true},
		{`{"a":[300]}`, `{"a":"300"}`, false},
		{`{"a":[true]}`, `{"a":"true"}`, false},
		{`{"a":[9007199254740993]}`, `{"a":9007199254740992}`, false},
		{`{"a":[{"anything-but":[300]}]}`, `{"a":300.0}`, false},
		{`{"a":[{"anything-but":"x"}]}`, `{"a":["x","y"]}`, true},
		{`{"a":[{"numeric":[">",0,"<",1]}]}`, `{"a":[0,1]}`, false},
		{`{"a":[{"numeric":[">=",0,"<=",1]}]}`, `{"a":1}`, true},
		{`{"a":[{"prefix":"1"}]}`, `{"a":12}`, false},
		{`{"a":[{"suffix":{"equals-ignore-case":"É.png"}}]}`, `{"a":"café.PNG"}`, true},
		{`{"a":[{"wildcard":"a*b"}]}`, `{"a":"ab"}`, true},
		{`{"a":[{"wildcard":"ab*ba"}]}`, `{"a":"aba"}`, false},
		{`{"a":[{"wildcard":"a\\*\\\\*"}]}`, `{"a":"a*\\b"}`, true},
		{`{"a":[{"wildcard":"a\\*"}]}`, `{"a":"ab"}`, false},
		{`{"a":[{"cidr":"10.0.0.9/24"}]}`, `{"a":"10.0.0.255"}`, true},
		{`{"a":[{"cidr":"::/0"}]}`, `{"a":"10.0.0.1"}`, false},
	} {
		assert.Equal(t, c.want, mustParse(t, c.pattern).Matches(mustParseEvent(t, c.event)), "%s on %s", c.pattern, c.event)
	}
}

func TestRefusals(t *testing.T) {
	or := `"$or":[{"a":[1]},{"b":[1]}],`
	for text, reason := range map[string]string{
		``:                                    "not valid JSON",
		`{"a":[1]}{}`:                         "not valid JSON",
		`[]`:                                  "not an object",
		`{}`:                                  "Empty objects",
		`{"a":{}}`:                            "Empty objects",
		`{"a":[[1]]}`:                         "Match value must be",
		`{"a":[{}]}`:                          "name not found",
		`{"a":[{"in":[1]}]}`:                  "Unrecognized match type in",
		`{"a":[{"exists":"y"}]}`:              "true or false",
		`{"a":[{"prefix":"a","suffix":"b"}]}`: "Only one key",
		`{"a":[{"prefix":{"wildcard":"a"}}]}`: "must be a string",
		`{"a":[{"anything-but":[]}]}`:         "Empty arrays",
		`{"a":[{"anything-but":[1,"a"]}]}`:    "mixed type",
		`{"a":[{"anything-but":[["a"]]}]}`:    "single string/number",
		`{"a":[{"anything-but":true}]}`:       "single string/number",
		`{"a":[{"anything-but":{"cidr":"::/0"}}]}`:         "Unsupported anything-but",
		`{"a":[{"anything-but":{"wildcard":"**"}}]}`:       "Consecutive",
		`{"a":[{"numeric":[]}]}`:                           "Bad numeric range operator",
		`{"a":[{"numeric":["!=",1]}]}`:                     "Bad numeric range operator",
		`{"a":[{"numeric":["<","1"]}]}`:                    "must be numeric",
		`{"a":[{"numeric":["<",5,">",1]}]}`:                "Too many elements",
		`{"a":[{"numeric":[">=",5,"<=",5]}]}`:              "Bottom must be less",
		`{"a":[{"wildcard":"a\\b"}]}`:                      "Invalid escape",
		`{"a":[{"wildcard":"*aaaaaaaaaaaa"}]}`:             "too complex",
		`{"a":[{"cidr":"10.0.0.1/32"}]}`:                   "must be < 32",
		`{"$or":[{"a":[1]}]}`:                              "at least 2",
		`{"$or":{"a":[1]}}`:                                "must be an Array",
		`{"$or":[{"a":[1]},1]}`:                            "Only JSON object",
		`{"$or":[{"a":[1]},{"prefix":["a"]}]}`:             "reserved",
		`{` + strings.Repeat(or, 10) + `"c":[1]}`:          "1000 rule combinations",
		`{"a":["` + strings.Repeat("x", MaxLength) + `"]}`: "longer than 4096",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, reason, text)
	}
	for _, text := range []string{``, `[]`, `{"a":`} {
		_, err := ParseEvent([]byte(text))
		assert.Error(t, err, text)
	}
}

func TestWhatAPatternCouldMatch(t *testing.T) {
	for _, c := range []struct {
		pattern         string
		could, confined bool
		values          []string
	}{
		{`{"source":["other"]}`, false, true, nil},
		{`{"source":["s"],"detail-type":[{"anything-but":"t"}]}`, false, true, nil},
		{`{"source":[{"exists":false}]}`, false, true, nil},
		{`{"source":[{"prefix":""}]}`, true, false, nil},
		{`{"detail":{"arn":["b","a"]}}`, true, true, []string{"a", "b"}},
		{`{"detail":{"arn":["a",{"prefix":"b"}]}}`, true, false, nil},
		{`{"detail":{"arn":["a",{"exists":false}]}}`, true, false, nil},
		{`{"$or":[{"source":["other"]},{"detail.arn":["a"]}]}`, true, true, []string{"a"}},
		{`{"$or":[{"source":["s"]},{"detail.arn":["a"]}]}`, true, false, nil},
	} {
		p := mustParse(t, c.pattern)
		assert.Equal(t, c.could, p.CouldMatch("s", "t"), c.pattern)
		values, confined := p.Confines("s", "t", "detail.arn")
		assert.Equal(t, c.confined, confined, c.pattern)
		assert.Equal(t, c.values, values, c.pattern)
	}
}

func TestAConditionIsCheckedOnceForAllCombinations(t *testing.T) {
	var ors []string
	for _, name := range "cdefghijk" {
		ors = append(ors, strings.ReplaceAll(`"$or":[{"N1":[1]},{"N2":[1]}]`, "N", string(name)))
	}
	p := mustParse(t, `{"a":[{"exists":true}],`+strings.Join(ors, ",")+`}`)
	require.Len(t, p.alternatives, 512)
	checks := 0
	p.alternatives[0].on("a").others[0].passes = func(value) bool { checks++; return true }
	assert.True(t, p.Matches(mustParseEvent(t, `{"a":1,"c2":1,"d2":1,"e2":1,"f2":1,"g2":1,"h2":1,"i2":1,"j2":1,"k2":1}`)))
	assert.Equal(t, 1, checks)
}
