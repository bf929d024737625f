package store

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// MaxTags is how many tags a resource may have.
const MaxTags = 50

// ErrTooManyTags reports a resource that would have more than MaxTags.
var ErrTooManyTags = errors.New("too many tags")

// Tags maps keys to values.
type Tags map[string]string

// A Taggable names a resource that has tags.
type Taggable struct {
	table  string
	column sealedColumn
	arn    string
}

// MachineTags names the machine with the given ARN.
func MachineTags(arn string) Taggable { return Taggable{"machines", machineTags, arn} }

// ActivityTags names the activity with the given ARN.
func ActivityTags(arn string) Taggable { return Taggable{"activities", activityTags, arn} }

// Tags returns the tags of a resource.
func (s *Store) Tags(ctx context.Context, resource Taggable) (Tags, error) {
	return WithKeys(ctx, s, func(q Reader) (Tags, error) { return s.tags(q.querier, resource, ``) })
}

func (s *Store) tags(q querier, resource Taggable, lock string) (Tags, error) {
	var sealed []byte
	if err := q.row(`SELECT tags FROM `+resource.table+` WHERE arn = $1`+lock, resource.arn).Scan(&sealed); err != nil {
		return nil, err
	}
	tags := Tags{}
	return tags, s.tagCell(resource).openJSON(sealed, &tags)
}

func (s *Store) tagCell(resource Taggable) cell {
	return s.installationKey().cell(resource.column, resource.arn)
}

// Retag sets some tags of a resource and removes others.
func (s *Store) Retag(ctx context.Context, resource Taggable, set Tags, remove []string) error {
	return s.Write(ctx, func(tx *Tx) error {
		// The starts in progress finish first, so that a change of IndexTag comes wholly before or after each.
		if _, sets := set[IndexTag]; sets || slices.Contains(remove, IndexTag) {
			if err := tx.lock(resource.arn); err != nil {
				return err
			}
		}
		tags, err := s.tags(tx.querier, resource, ` FOR NO KEY UPDATE`)
		if err != nil {
			return err
		}
		fields := tags[IndexTag]
		maps.Copy(tags, set)
		for _, key := range remove {
			delete(tags, key)
		}
		if len(tags) > MaxTags {
			return ErrTooManyTags
		}
		if resource.column == machineTags && tags[IndexTag] != fields {
			if err := tx.declareFields(resource.arn, tags[IndexTag]); err != nil {
				return err
			}
		}
		return tx.exec(`UPDATE `+resource.table+` SET tags = $2 WHERE arn = $1`, resource.arn, s.tagCell(resource).sealJSON(tags))
	})
}
