package graph

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/testenv/interptest"
)

func parse(t testing.TB, definition string) *Graph {
	t.Helper()
	g, err := Parse(definition)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// draw checks a graph's geometry and that its SVG is XML, and returns that file's elements and states.
func draw(t *testing.T, g *Graph, marks Marks) (elements map[string]int, states []string) {
	t.Helper()
	layout, err := g.Layout()
	if err != nil {
		t.Fatal(err)
	}
	checkPanel(t, layout.top)
	var file bytes.Buffer
	if err := layout.SVG(&file, marks); err != nil {
		t.Fatal(err)
	}
	if text := file.String(); strings.Contains(text, "NaN") || strings.Contains(text, "ZgotmplZ") {
		t.Errorf("the drawing has a value that is none:\n%s", text)
	}
	elements = map[string]int{}
	for decoder := xml.NewDecoder(&file); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return elements, states
		} else if err != nil {
			t.Fatal(err)
		}
		if element, ok := token.(xml.StartElement); ok {
			elements[element.Name.Local]++
			for _, attribute := range element.Attr {
				if attribute.Name.Local == "data-state" {
					states = append(states, attribute.Value)
				}
			}
		}
	}
}

func overlap(a, b rect) bool {
	return a.X < b.X+b.Width && b.X < a.X+a.Width && a.Y < b.Bottom() && b.Y < a.Bottom()
}

func checkPanel(t *testing.T, p *panel) {
	t.Helper()
	boxes := []rect{*p.Start}
	for _, c := range p.Cards {
		boxes = append(boxes, c.rect)
		for _, inner := range c.Panels {
			checkPanel(t, inner)
		}
	}
	nodes := slices.Clone(boxes)
	for _, a := range p.Arrows {
		if a.Label != nil {
			boxes = append(boxes, a.LabelBox)
		}
		for _, other := range p.Arrows {
			if a.Label != nil && other.Edge.From == a.Edge.From && slices.Equal(a.Label, other.Label) && a.Edge.Labels[0] != other.Edge.Labels[0] {
				t.Errorf("%q and %q both read %v", a.Edge.Labels[0], other.Edge.Labels[0], a.Label)
			}
		}
		for _, point := range a.via {
			spot := rect{point.X - 1, point.Y - 1, 2, 2}
			if point.X < 0 || point.X > p.Width || slices.ContainsFunc(nodes, func(node rect) bool { return overlap(node, spot) }) {
				t.Errorf("the arrow %+v crosses a state or leaves its block", a.Edge.Link)
			}
		}
	}
	for i, box := range boxes {
		if box.X < 0 || box.Y < 0 || box.X+box.Width > p.Width || box.Bottom() > p.Height {
			t.Errorf("%+v is outside its block, %+v", box, p.rect)
		}
		if slices.ContainsFunc(boxes[:i], func(other rect) bool { return overlap(box, other) }) {
			t.Errorf("%+v lies on another box", box)
		}
	}
}

func drawsEveryState(t *testing.T, definition string) {
	t.Helper()
	g := parse(t, definition)
	if _, states := draw(t, g, Marks{}); len(states) != countStates(value.MustParse(definition)) {
		t.Errorf("drew only %q", states)
	}
	if err := g.Mermaid(io.Discard, Marks{}); err != nil {
		t.Error(err)
	}
}

// countStates knows nothing of where a definition may hold blocks.
func countStates(v any) (count int) {
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			count += countStates(element)
		}
	case *value.Object:
		if member[string](v, "StartAt") != "" {
			count = member[*value.Object](v, "States").Len()
		}
		for _, field := range v.All() {
			count += countStates(field)
		}
	}
	return count
}

func TestEverySampleDefinitionDraws(t *testing.T) {
	const path = "../../../../shared/definitions/definitions.jsonl"
	lines, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the samples are not at %s", path)
	} else if err != nil || len(lines) == 0 {
		t.Fatal("no samples:", err)
	}
	for line := range strings.Lines(string(lines)) {
		sample := value.MustParse(line)
		t.Run(member[string](sample, "id"), func(t *testing.T) {
			drawsEveryState(t, value.Format(member[any](sample, "definition")))
		})
	}
}

func TestGeneratedDefinitionsDraw(t *testing.T) {
	for seed := range uint64(100) {
		scenario := interptest.Generate(seed)
		t.Run(scenario.Name, func(t *testing.T) { drawsEveryState(t, scenario.Definition) })
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "<script>alert(1)</script>\"]-->x[`*a*` &amp; $$ %%\x01\uffff"
	quoted := value.Format(name)
	g := parse(t, fmt.Sprintf(`{"StartAt":%s,"States":{
		%[1]s:{"Type":"Choice","Choices":[{"Comment":%[1]s,"Next":"T"},{"Condition":true,"Next":%[1]s}]},
		"T":{"Type":"Task","Resource":"arn:aws:states:::<b>:<i>","End":true,"Catch":[{"ErrorEquals":[%[1]s],"Next":%[1]s}]}}}`, quoted))

	elements, states := draw(t, g, Marks{States: map[string]Mark{name: {Outcome: Failed, Note: "<u>"}}})
	for element := range elements {
		if !slices.Contains([]string{"svg", "style", "g", "a", "title", "rect", "path", "text", "circle"}, element) {
			t.Errorf("the drawing has the element %s", element)
		}
	}
	if !slices.Contains(states, printable(name)) {
		t.Errorf("the name is not among %q", states)
	}

	const want = `"#60;script#62;alert(1)#60;#47;script#62;#34;#93;#45;#45;#62;x#91;#96;#42;a#42;#96; #38;amp#59; #36;#36; #37;#37;  "`
	var chart strings.Builder
	if err := g.Mermaid(&chart, Marks{}); err != nil || strings.Count(chart.String(), want) != 3 {
		t.Errorf("want three of %s in\n%s(%v)", want, &chart, err)
	}
}

func TestMermaid(t *testing.T) {
	g := parse(t, `{"StartAt":"Big?","States":{
		"Big?":{"Type":"Choice","Choices":[{"Condition":"{% $big %}","Next":"Each"}],"Default":"No"},
		"Each":{"Type":"Map","End":true,"Catch":[{"ErrorEquals":["Boom"],"Next":"No"}],
			"ItemProcessor":{"StartAt":"One","States":{"One":{"Type":"Pass","End":true}}}},
		"No":{"Type":"Fail"}}}`)
	var chart strings.Builder
	marks := Marks{States: map[string]Mark{"Big?": {Outcome: Succeeded}}, Taken: map[Link]bool{{To: "Big?"}: true}}
	if err := g.Mermaid(&chart, marks); err != nil {
		t.Fatal(err)
	}
	const want = `flowchart TD
  s0{{"✓ Big?"}}
  class s0 succeeded
  subgraph s1 ["Each (Map)"]
    s2("One")
  end
  s3("No")
  first([Start]) ==> s0
  s0 -->|"#36;big"| s1
  s0 -->|"Default"| s3
  s1 --> last([End])
  s1 -.->|"Boom"| s3
`
	if diff := cmp.Diff(want, chart.String()); diff != "" {
		t.Error(diff)
	}
}

func TestPlaceholdersLeaveTheRestToDraw(t *testing.T) {
	for definition, want := range map[string][]string{
		`{"StartAt": "${First}", "States": {"A": {"Type": "Succeed"}}}`:                 {"A"},
		`{"StartAt": "A", "States": {"A": "${State}", "B": {"Type": "Succeed"}}}`:       {"A", "B"},
		`{"StartAt": "A", "States": {"A": {"Type": "Parallel", "Branches": ["${B}"]}}}`: {"A"},
		`{"StartAt": "A", "States": "${States}"}`:                                       nil,
	} {
		g, err := Parse(definition)
		if err != nil {
			t.Fatal(err)
		}
		if _, states := draw(t, g, Marks{}); !slices.Equal(slices.Sorted(slices.Values(states)), want) {
			t.Errorf("%s drew %q", definition, states)
		}
		if err := g.Mermaid(io.Discard, Marks{}); err != nil {
			t.Error(err)
		}
	}
}

func TestRuleLabels(t *testing.T) {
	for rule, want := range map[string]string{
		`{"Variable":"$.n","NumericLessThanEquals":3}`:              `$.n <= 3`,
		`{"StringEquals":"a","Variable":"$.s"}`:                     `$.s == "a"`,
		`{"Variable":"$.t","TimestampGreaterThanPath":"$.u"}`:       `$.t > $.u`,
		`{"Not":{"Variable":"$.s","StringMatches":"a*"}}`:           `not ($.s matches "a*")`,
		`{"Variable":"$.s","IsPresent":false}`:                      `$.s is not present`,
		`{"Condition":"{% $n > 1 %}"}`:                              `$n > 1`,
		`{"Comment":"Large","Condition":"{% $n > 1 %}"}`:            `Large`,
		`{"And":[{"Or":[{"Condition":true}]},{"Condition":false}]}`: `(true) and false`,
	} {
		if got := ruleLabel(value.MustParse(rule)); got != want {
			t.Errorf("%s is %q, want %q", rule, got, want)
		}
	}
}

func TestALongLabelKeepsWhatTellsItApart(t *testing.T) {
	const filler = `$order.customer.isKnown and $order.customer.hasPaid and $order.isComplete and $order.isInStock and `
	var rules []string
	for i, condition := range []string{
		`$result.accounts[0].creation.state = 'IN_PROGRESS'`,
		filler + `$size = 'large' and ` + filler + `$kind = 'buy'`,
		filler + `$size = 'large' and ` + filler + `$kind = 'sell'`,
		filler + `$size = 'small' and ` + filler + `$kind = 'buy'`,
	} {
		rules = append(rules, fmt.Sprintf(`{"Condition":"{%% %s %%}","Next":"%d"}`, condition, i))
	}
	g := parse(t, `{"StartAt":"C","States":{"C":{"Type":"Choice","Choices":[`+strings.Join(rules, ",")+`]},"0":{},"1":{},"2":{},"3":{}}}`)
	draw(t, g, Marks{})
	const beginning = `$order.customer.isKnown and $order.customer.hasPaid and $order.isComplete an…`
	for i, want := range []string{
		`$result.accounts[0].creation.state = 'IN_PROGRESS'`,
		beginning + ` and $size = 'large' and $order.cu… and $kind = 'buy'`,
		beginning + ` and $size = 'large' and $order.cu… and $kind = 'sell'`,
		beginning + ` and $size = 'small' and $order.cu…`,
	} {
		if got := g.Top.Edges[i+1].label(g.Top); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestWrapLosesNothing(t *testing.T) {
	for _, name := range []string{"", "Short", strings.Repeat("W", 80), strings.Repeat("注文", 40), strings.Repeat("CheckTheStock ", 5)} {
		lines := wrap(name, nameFont, 220)
		if strings.Join(lines, "") != name || slices.ContainsFunc(lines, func(line string) bool { return textWidth(line, nameFont) > 220 }) {
			t.Errorf("%q became %q", name, lines)
		}
	}
}

// chain returns tasks in a row, of which the first few have the same catcher.
func chain(tasks, catching int) string {
	var states strings.Builder
	for i := range tasks {
		catch := ""
		if i < catching {
			catch = `,"Catch":[{"ErrorEquals":["States.ALL"],"Next":"` + strconv.Itoa(tasks) + `"}]`
		}
		fmt.Fprintf(&states, `"%d":{"Type":"Task","Next":"%d"%s},`, i, i+1, catch)
	}
	return fmt.Sprintf(`{"StartAt":"0","States":{%s"%d":{"Type":"Fail"}}}`, &states, tasks)
}

// tangle returns Choices that each lead to the next, and to one far ahead or behind.
func tangle(choices int) string {
	var states strings.Builder
	for i := range choices {
		fmt.Fprintf(&states, `"%d":{"Type":"Choice","Default":"%d","Choices":[{"Condition":true,"Next":"%d"}]},`, i, i+1, i*i*7%choices)
	}
	return fmt.Sprintf(`{"StartAt":"0","States":{%s"%d":{"Type":"Fail"}}}`, &states, choices)
}

func TestTheArrowsToASharedCatcherJoin(t *testing.T) {
	drawsEveryState(t, chain(60, 60))
	const tasks = 1000
	layout, err := parse(t, chain(tasks, tasks)).Layout()
	if err != nil {
		t.Fatal(err)
	}
	points := 0
	for _, a := range layout.top.Arrows {
		points += len(a.via)
	}
	if points > 10*tasks {
		t.Errorf("the arrows pass %d points", points)
	}
}

func TestAGraphPastTheLimitsIsRefused(t *testing.T) {
	for _, definition := range []string{chain(MaxStates, 0), tangle(1000)} {
		if _, err := parse(t, definition).Layout(); !errors.As(err, new(*TooLargeError)) {
			t.Errorf("got %v", err)
		}
	}
}

func BenchmarkLayout(b *testing.B) {
	for name, definition := range map[string]string{
		"30 states": chain(30, 30), "most states": chain(MaxStates-1, 0), "one catcher": chain(300, 300), "tangled": tangle(360),
	} {
		g := parse(b, definition)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := g.Layout(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
