package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
)

// addSearchFlags returns the function that reads them.
func addSearchFlags(cmd *cobra.Command) func() (wire.Search, error) {
	var s wire.Search
	flags := cmd.Flags()
	flags.StringVar(&s.Machine, "machine", "", "a state machine, version or alias, as in orders, orders:3 or orders:live, or its ARN")
	flags.StringVar(&s.Status, "status", "", "one of "+strings.Join(statuses, ", "))
	since := flags.String("since", "", "last started, redriven or closed since an age, as in 2h or 7d, or a time, as in '2027-01-04 09:30'")
	until := flags.String("until", "", "last started, redriven or closed before an age or a time")
	flags.StringVar(&s.Error, "error", "", "the error that the execution ended with, or that it first caught before it failed")
	flags.StringVar(&s.State, "state", "", "a state that the execution is in, or failed in")
	flags.StringVar(&s.Name, "name", "", "the execution's whole name")
	flags.StringVar(&s.NameContains, "name-contains", "", "a part of the execution's name")
	flags.StringVar(&s.Where, "where", "", "a JSONata condition on input, output, error and cause")
	flags.BoolVar(&s.Children, "children", false, "search the children of Map Runs")
	flags.StringVar(&s.MapRunARN, "map-run", "", "search the children of the Map Run with this ARN")
	return func() (_ wire.Search, err error) {
		if s.Status != "" && !slices.Contains(statuses, strings.ToLower(s.Status)) {
			return s, fmt.Errorf("--status is one of %s, not %q", strings.Join(statuses, ", "), s.Status)
		}
		s.Status = strings.ToUpper(s.Status)
		var untilErr error
		s.Since, err = wire.ParseTime(*since, time.Now(), time.Local)
		s.Until, untilErr = wire.ParseTime(*until, time.Now(), time.Local)
		return s, errors.Join(err, untilErr)
	}
}

func warnOfUndecided(status *statusLine, c wire.Coverage) {
	if c.Undecided > 0 {
		fmt.Fprintf(status, "Left out, since the search could not tell whether they match: %d. One is %s\n", c.Undecided, client.Printable(c.Problem))
	}
}
