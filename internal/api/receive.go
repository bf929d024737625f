package api

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"time"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
)

const (
	minRequestLimit = 2 << 20 // fits the longest definition with its quotes escaped
	// maxDiscardBytes is how much of a request that is refused is read and dropped.
	// Many clients look for no answer until they have sent everything.
	maxDiscardBytes = 64 << 20
	// bodyTimeout keeps a caller that stalls from using up capacity for ever.
	bodyTimeout = time.Minute
)

// A receiver sets a call's caller and scope, and returns the request's body.
type receiver func(*call) (body []byte, err error)

func rejectWith(refusal *wire.Error) receiver {
	return func(*call) ([]byte, error) { return nil, refusal }
}

// receiveSigned checks the signature's headers before it reads the body.
func (c *call) receiveSigned() ([]byte, error) {
	signature, err := c.options.Keys.ReadSignature(c.request, c.protocol.signingName, c.began)
	c.caller = signature.Claimant() // for the audit log
	if err != nil {
		return nil, explainSignature(err)
	}
	body, err := c.readBody()
	if err != nil {
		return nil, err
	}
	caller, err := signature.Verify(body)
	if err != nil {
		return nil, explainSignature(err)
	}
	return body, c.actAs(caller)
}

// receiveUnsigned is for an open server, and for a request that was made in this process.
func receiveUnsigned(caller auth.Caller) receiver {
	return func(c *call) ([]byte, error) {
		body, err := c.readBody()
		return body, cmp.Or(c.actAs(caller), err)
	}
}

// actAs sets the caller and the scope. On an open server the zero caller may do anything.
func (c *call) actAs(caller auth.Caller) (err error) {
	if c.isOpen() {
		caller.Unrestricted = caller.Unrestricted || caller == auth.Caller{}
		caller.Account = cmp.Or(caller.Account, c.options.Account)
	}
	if c.caller = caller; caller.Account == "" {
		return errNoCaller
	}
	c.keyUses.note(caller.KeyID, c.began)
	if c.region == "" {
		if c.region, err = regionOf(c.header.Get("Authorization")); err != nil {
			return err
		}
	}
	c.scope, err = newScope(c.region, caller.Account)
	return err
}

// requestLimit allows for a payload whose every byte is escaped as \u003c is.
func (c *call) requestLimit() int64 {
	if c.protocol == webhookProtocol {
		return int64(c.options.Limits.Payload())
	}
	if c.protocol == stsProtocol {
		return maxSTSRequestBytes
	}
	const escapedSize, otherMembers = 6, 512 << 10
	return max(minRequestLimit, escapedSize*int64(c.options.Limits.Payload())+otherMembers)
}

// readBody reads nothing into memory until the request has been admitted.
func (c *call) readBody() ([]byte, error) {
	// A request made in process may have no Body, and has no connection to set a deadline on.
	source, limit := cmp.Or[io.Reader](c.request.Body, http.NoBody), c.requestLimit()
	connection := http.NewResponseController(c.writer)
	_ = connection.SetReadDeadline(c.began.Add(bodyTimeout))

	body, err := c.readWithin(source, limit)
	if err != nil {
		_, _ = io.CopyN(io.Discard, source, limit+maxDiscardBytes) // the answer is the same either way
		return nil, err
	}
	_ = connection.SetReadDeadline(time.Time{})
	return body, nil
}

func (c *call) readWithin(source io.Reader, limit int64) ([]byte, error) {
	size := c.request.ContentLength // negative if it is not known
	reserved := size
	if size < 0 {
		reserved = limit
	}
	if err := c.admit(reserved); err != nil {
		return nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	switch read, err := body.ReadFrom(io.LimitReader(source, limit+1)); {
	case err != nil:
		return nil, malformed("The request could not be read to its end")
	case read > limit:
		return nil, c.tooLarge(limit)
	default:
		return body.Bytes(), nil
	}
}

func (c *call) tooLarge(limit int64) error {
	refusal := invalid("The request is larger than %d bytes", limit)
	if c.protocol == webhookProtocol {
		refusal.Status = http.StatusRequestEntityTooLarge
	}
	return refusal
}

// admit counts the request toward the server's capacity until the call is answered. A Task
// state's call is exempt, because the worker already limits how many tasks run.
func (c *call) admit(size int64) (err error) {
	switch limit := c.requestLimit(); {
	case size > limit:
		return c.tooLarge(limit)
	case c.isFromTask():
	case c.protocol == webhookProtocol, c.protocol == stsProtocol:
		c.release, err = c.webhookCalls.acquire(size)
	case c.waits:
		c.release, err = c.waitingCalls.acquire(size)
	default:
		c.release, err = c.quickCalls.acquire(size)
	}
	return err
}
