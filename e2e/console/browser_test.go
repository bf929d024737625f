package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/testenv"
)

// waitTimeout bounds each wait. It is long, since no test asserts a speed.
const waitTimeout = 2 * time.Minute

// A browser fails its test if a page throws, or breaks its Content-Security-Policy.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T, more ...chromedp.ExecAllocatorOption) *browser {
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.WindowSize(1440, 900)}
	for _, name := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
	} {
		options = append(options, chromedp.Flag(name, true))
	}
	options = append(options, chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t, ctx}
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1440, 900)); err != nil {
		t.Fatal(err)
	}

	var watching sync.WaitGroup
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if slices.Contains([]chromedp.ConsoleType{chromedp.ConsoleError, chromedp.ConsoleException}, message.Type) && message.Source != "network" {
				t.Errorf("the browser says: %s", message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		watching.Wait()
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, waitTimeout)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

func evaluate[T any](b *browser, script string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// await waits for a script to be true, through any change of page.
func (b *browser) await(script string) {
	b.t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(20 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+script+`)`))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s (%v) on a page that says:\n%s", script, err, evaluate[string](b, "document.body.innerText"))
		}
	}
}

func element(selector string) string { return "document.querySelector(" + value.Format(selector) + ")" }

// see waits for an element that has all the texts.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	conditions := []string{element(selector)}
	for _, text := range texts {
		conditions = append(conditions, fmt.Sprintf("%s.textContent.includes(%s)", element(selector), value.Format(text)))
	}
	b.await(strings.Join(conditions, " && "))
}

// find scrolls to an element, and returns its centre.
func (b *browser) find(selector string) [2]float64 {
	b.t.Helper()
	b.see(selector)
	return evaluate[[2]float64](b, `((node) => {
		node.scrollIntoView({block: "nearest", inline: "nearest"});
		const box = node.getBoundingClientRect();
		return [box.left + box.width / 2, box.top + box.height / 2];
	})(`+element(selector)+`)`)
}

// click uses the mouse, so the element must be where a person could reach it.
func (b *browser) click(selector string) {
	b.t.Helper()
	at := b.find(selector)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b *browser) doubleClick(selector string) {
	b.t.Helper()
	at := b.find(selector)
	b.do(chromedp.MouseClickXY(at[0], at[1]), chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.see(selector)
	evaluate[string](b, element(selector)+".value = "+value.Format(text))
}

// state is the selector of a state in the graph that has an outcome.
func state(name, outcome string) string {
	return fmt.Sprintf(".state.%s[data-state=%q]", outcome, name)
}

// shoot checks that the page fits its window, and takes its pictures if they are wanted.
func (b *browser) shoot(name string) {
	b.t.Helper()
	if evaluate[bool](b, "document.documentElement.scrollWidth > innerWidth") {
		b.t.Errorf("the page %s is wider than its window", name)
	}
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))
		picture := must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))
		if err := os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o600); err != nil {
			b.t.Fatal(err)
		}
	}
}
