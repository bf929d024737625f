package broker

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAttributesSurviveAsHeaders(t *testing.T) {
	anyAttribute := rapid.Custom(func(t *rapid.T) attribute {
		a := attribute{DataType: rapid.StringMatching(`(String|Number|Binary)(\.[ -~]+)?`).Draw(t, "type")}
		if text := rapid.StringN(1, -1, -1).Draw(t, "value"); a.isBinary() {
			a.BinaryValue = append([]byte(text), 0xFF)
		} else {
			a.StringValue = text
		}
		return a
	})
	rapid.Check(t, func(t *rapid.T) {
		sent := attributes(rapid.MapOf(rapid.StringMatching(`[\w-]{1,8}`), anyAttribute).Draw(t, "attributes"))
		e := entry{Message: "m", MessageAttributes: sent, GroupID: new("g"), Subject: new("s")}
		require.Equal(t, sent, e.message("id", true).attributes())
	})
}
