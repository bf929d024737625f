package console

import (
	"cmp"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/internal/api/wire"
)

type redrivePage struct {
	frame
	ARN string
	// ClientToken makes a form that is sent twice redrive once.
	ClientToken string
	Revision    string
	// Plan is what a check of Revision found.
	Plan *wire.RedriveOnRevisionOutput
	// FailsAgainAt is the Fail state that the redrive is bound to reach, if any.
	FailsAgainAt string
}

func (r *request) newRedrivePage() *redrivePage {
	return &redrivePage{
		frame: frame{Title: "Redrive the execution", Section: "executions"},
		ARN:   r.word("arn"), ClientToken: uuid.NewString(), Revision: cmp.Or(r.word("revision"), wire.Latest),
	}
}

func (r *request) askToRedrive() error {
	if err := r.require("RedriveExecution", r.word("arn")); err != nil {
		return err
	}
	p := r.newRedrivePage()
	plan, err := call(r, wire.RedriveOnRevision, wire.RedriveOnRevisionInput{ExecutionARN: p.ARN, DryRun: true})
	p.FailsAgainAt = plan.FailsAgainAt()
	return r.showAgain("redrive.html", p, err)
}

// redrive uses another revision only by the id that a dry run returned, so the revision that runs is the one that was shown.
func (r *request) redrive() (err error) {
	p, token := r.newRedrivePage(), r.word("clientToken")
	switch checked := r.word("checked"); {
	case checked != "":
		_, err = call(r, wire.RedriveOnRevision, wire.RedriveOnRevisionInput{ExecutionARN: p.ARN, Revision: checked, ClientToken: token})
	case r.http.Form.Has("revision"):
		plan, err := call(r, wire.RedriveOnRevision, wire.RedriveOnRevisionInput{ExecutionARN: p.ARN, Revision: p.Revision, DryRun: true})
		if err == nil {
			p.Plan, p.FailsAgainAt = &plan, plan.FailsAgainAt()
		}
		return r.showAgain("redrive.html", p, err)
	default:
		_, err = call(r, wire.RedriveExecution, wire.RedriveInput{ExecutionARN: p.ARN, ClientToken: token})
	}
	if err != nil {
		return r.showAgain("redrive.html", p, err)
	}
	return r.conclude("The execution has been redriven.", p.ARN)
}
