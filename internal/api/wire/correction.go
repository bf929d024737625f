package wire

// DescribeCorrection returns the revisions before and after a redrive on another revision.
const DescribeCorrection Operation[DescribeCorrectionInput, Correction] = "Stepstead.DescribeCorrection"

type DescribeCorrectionInput struct {
	ExecutionARN string `json:"executionArn"`
	// EventID is that of an event that is marked [Event.Corrects].
	EventID int64 `json:"eventId"`
}

type Correction struct {
	From Revision `json:"from"`
	To   Revision `json:"to"`
}

type Revision struct {
	ID string `json:"revisionId"`
	// VersionARN is empty unless the revision is published.
	VersionARN string `json:"stateMachineVersionArn,omitzero"`
	Definition string `json:"definition"`
}
