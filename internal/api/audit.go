package api

import (
	"cmp"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// audit logs a call that was denied, was meant to change something, or returned payloads. The refusal
// is nil if the call succeeded. Only the message of a denial is logged, because others may quote a payload.
func (c *call) audit(refusal *wire.Error) {
	level, message, outcome, reason := zap.InfoLevel, "change", "Succeeded", zap.Skip()
	if refusal != nil {
		outcome = refusal.Code
	}
	switch {
	case refusal != nil && isDenial(refusal):
		level, message, reason = zap.WarnLevel, "denial", zap.String("reason", refusal.Message)
	case refusal == nil && c.showsPayloads:
		message = "read"
	case !c.audited:
		return
	}
	if level == zap.InfoLevel && c.isOpen() && !c.options.Insecure {
		level = zap.DebugLevel // on a developer's machine, the only caller is the developer
	}
	if entry := c.auditLog.Check(level, message); entry != nil {
		entry.Write(
			zap.String("requestId", c.id),
			zap.String("caller", c.caller.Name),
			unlessEmpty("keyId", c.caller.KeyID),
			c.caller.TokenFields(),
			unlessEmpty("callerExecution", c.caller.ExecutionARN),
			zap.String("account", c.caller.Account),
			zap.String("source", c.request.RemoteAddr),
			zap.String("operation", c.name),
			zap.String("action", cmp.Or(c.permission.action, c.protocol.signingName+":"+c.name)),
			zap.String("resource", c.permission.resource),
			unlessEmpty("execution", cmp.Or(c.startedARN, c.task.ExecutionARN)),
			unlessEmpty("state", c.task.State),
			unlessEmpty("bulkAction", c.bulkActionID),
			zap.String("outcome", outcome),
			reason,
		)
	}
}

func unlessEmpty(name, text string) zap.Field {
	if text == "" {
		return zap.Skip()
	}
	return zap.String(name, text)
}
