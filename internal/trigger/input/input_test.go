package input_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/trigger/input"
)

const (
	event = `{"id":"7","detail-type":"Paid","detail":{"who":"A \"B\"","n":1.50,"none":null,"items":[{"sku":"a"},{"sku":"b"}]}}`
	limit = 1 << 10
)

var (
	origin = input.Origin{RuleARN: "arn:rule", RuleName: "paid", Received: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)}
	paths  = map[string]string{
		"type": "$.detail-type", "who": "$.detail.who", "n": "$.detail.n", "none": "$.detail.none",
		"first": "$.detail.items[0]", "skus": "$.detail.items[*].sku", "gone": "$.detail.gone", "bad": "detail",
	}
)

func object(text string) *value.Object {
	o, _ := value.MustParse(text).(*value.Object)
	return o
}

func transformer(template string) *input.Transformer {
	return &input.Transformer{Paths: paths, Template: template}
}

func TestARuleMakesItsTargetsInput(t *testing.T) {
	for _, test := range []struct {
		constant, path string
		transformer    *input.Transformer
		want           string
	}{
		{want: event},
		{constant: `{ "a": "<who>" }`, want: `{ "a": "<who>" }`},
		{path: "$.detail.who", want: `"A \"B\""`},
		{path: "$['detail'].items[1]", want: `{"sku":"b"}`},
		{transformer: transformer(`[<type>, <who>, <n>, <none>, <first>, <skus>, <gone>]`), want: `["Paid", "A \"B\"", 1.50, null, {"sku":"a"}, ["a","b"], ""]`},
		{transformer: transformer(`"<type> \"<who>\" <n> <first> <skus> <gone>."`), want: `"Paid \"A \"B\"\" 1.50 {sku:a} [a,b] ."`},
		{transformer: transformer("\"<type>\"\n\"<https://a.example|link>\"\n"), want: "\"Paid\"\n\"<https://a.example|link>\"\n"},
		{transformer: transformer(`"<aws.events.rule-arn> <aws.events.rule-name> <aws.events.event.ingestion-time>"`), want: `"arn:rule paid 2026-03-04T05:06:07.000Z"`},
		{transformer: transformer(`{"a":<aws.events.event>,"b":<aws.events.event.json>}`), want: `{"a":{"id":"7","detailType":"Paid"},"b":` + event + `}`},
	} {
		rule, err := input.ForRule("t", test.constant, test.path, test.transformer)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := rule.Apply(object(event), origin, limit); got != test.want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, test.want)
		}
	}
}

func TestARulesInputIsRefused(t *testing.T) {
	for want, test := range map[string]struct {
		constant, path string
		transformer    *input.Transformer
	}{
		"Only one of Input, InputPath, or InputTransformer must be provided for target t.": {path: "$", transformer: transformer("1")},
		"InputTemplate for target t contains invalid placeholder other.":                   {transformer: transformer(`"<other>"`)},

		"JSON syntax error":       {constant: "{"},
		"InputPath for target t":  {path: "$$.Execution"},
		`"detail" is not valid`:   {transformer: transformer(`<bad>`)},
		"in double quotes":        {transformer: transformer(`<who> paid`)},
		"must be JSON":            {transformer: transformer(`"\<who>"`)},
		"used in an object's key": {transformer: transformer(`{"<who>" : 1}`)},
	} {
		if _, err := input.ForRule("t", test.constant, test.path, test.transformer); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnInputThatCannotBeMade(t *testing.T) {
	rule, _ := input.ForRule("t", "", "$.gone", nil)
	if got, err := rule.Apply(object(event), origin, limit); err == nil {
		t.Errorf("a path that finds nothing gave %s", got)
	}
	rule, _ = input.ForRule("t", "", "", transformer(`"`+strings.Repeat("<first>", limit)+`"`))
	if _, err := rule.Apply(object(event), origin, limit); !errors.Is(err, input.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

func TestAPipeTransformsARecord(t *testing.T) {
	const record = `{"messageId":"m","body":"{\"who\":\"A \\\"B\\\"\",\"n\":[1]}"}`
	for template, want := range map[string]string{
		``:         record,
		`<$.body>`: `{"who":"A \"B\"","n":[1]}`,
		`{"a": <$.body.who>, "b": "<$.body.n[0]>", "c": <$.body.gone>}`:       `{"a":"A \"B\"","b":"1","c":""}`,
		`[Alert] <b>"<$.messageId>"</b>: <$.body.n>`:                          `"[Alert] <b>\"m\"</b>: [1]"`,
		`<aws.pipes.pipe-name> <aws.pipes.source-arn> <aws.pipes.target-arn>`: `"p s t"`,
		`[<aws.pipes.pipe-arn>, <aws.pipes.event.ingestion-time>]`:            `["a","2026-03-04T05:06:07.000Z"]`,
		`[<aws.pipes.event>, <aws.pipes.event.json>]`:                         `[` + record + `,{"messageId":"m","body":{"who":"A \"B\"","n":[1]}}]`,
	} {
		pipe, err := input.ForPipe(template)
		if err != nil {
			t.Fatal(err)
		}
		got, err := pipe.Apply(object(record), input.PipeNames{ARN: "a", Name: "p", Source: "s", Target: "t"}, origin.Received, limit)
		if value.Format(got) != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", template, value.Format(got), err, want)
		}
	}
	for _, template := range []string{`{"a": <$.body>,}`, `<aws.pipes.other>`, `<$.a[>`} {
		if _, err := input.ForPipe(template); err == nil {
			t.Errorf("%s was accepted", template)
		}
	}
}

func TestAnEventsTextStaysText(t *testing.T) {
	rule, err := input.ForRule("t", "", "", transformer(`{"bare": <who>, "quoted": "(<who>)", "object": "<first>"}`))
	if err != nil {
		t.Fatal(err)
	}
	pieces, random := []string{`"`, `\`, `<who>`, `,"x":`, "}", "\n", "\x00", `\u00`, "é"}, rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var joined strings.Builder
		for range random.IntN(6) {
			joined.WriteString(pieces[random.IntN(len(pieces))])
		}
		text := joined.String()
		quoted := value.Format(text)
		got, err := rule.Apply(object(`{"detail":{"who":`+quoted+`,"items":[[`+quoted+`]]}}`), origin, limit)
		result, _ := value.FromText(got).(*value.Object)
		bare, _ := value.Member[string](result, "bare")
		inString, _ := value.Member[string](result, "quoted")
		if err != nil || result.Len() != 3 || bare != text || inString != "("+text+")" {
			t.Fatalf("%q became %s, %v", text, got, err)
		}
	}
}
