package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
)

// A statusLine shows how long work is going. On a terminal it is one line that is drawn over, and elsewhere a line now and then.
type statusLine struct {
	terminal client.Terminal
	shownAt  time.Time
	drawn    bool
}

func newStatusLine(cmd *cobra.Command) *statusLine {
	return &statusLine{terminal: client.NewTerminal(cmd.ErrOrStderr()), shownAt: time.Now()}
}

func (s *statusLine) show(format string, args ...any) {
	const logPause = 2 * time.Second
	switch text := client.Printable(fmt.Sprintf(format, args...)); {
	case s.terminal.Live:
		fmt.Fprintf(s, "%.79s", text)
		s.drawn = true
	case time.Since(s.shownAt) >= logPause:
		fmt.Fprintln(s, text)
		s.shownAt = time.Now()
	}
}

func (s *statusLine) clear() {
	if s.drawn {
		fmt.Fprint(s.terminal, "\r\x1b[K")
		s.drawn = false
	}
}

// Write replaces the line with text that stays.
func (s *statusLine) Write(text []byte) (int, error) {
	s.clear()
	return s.terminal.Write(text)
}
