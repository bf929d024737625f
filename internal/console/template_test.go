package console

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"
)

// eachInTemplates calls check with each match of a pattern in the templates.
func eachInTemplates(t *testing.T, pattern string, check func(file, match string)) {
	t.Helper()
	names, _ := fs.Glob(files, "templates/*.html")
	found := 0
	for _, name := range names {
		text, _ := files.ReadFile(name)
		for _, match := range regexp.MustCompile(pattern).FindAllString(string(text), -1) {
			check(name, match)
			found++
		}
	}
	if found == 0 {
		t.Errorf("no template has %s", pattern)
	}
}

func TestEveryFormThatChangesSomethingHasAnID(t *testing.T) {
	eachInTemplates(t, `(?s)<form [^>]*method="post".*?</form>`, func(file, form string) {
		if !strings.Contains(form, `{{template "once"}}`) && !strings.Contains(form, `link "sign-`) {
			t.Errorf(`%s lacks {{template "once"}} in %s`, file, form)
		}
	})
}

func TestEveryLinkKeepsItsRegion(t *testing.T) {
	eachInTemplates(t, `href="\{\{link .*?\}\}`, func(file, link string) {
		if !regexp.MustCompile(`"arn"|"region"|"assets/|link "sso"`).MatchString(link) {
			t.Errorf(`%s has neither "arn" nor "region" in %s`, file, link)
		}
	})
	eachInTemplates(t, `(?s)<form .*?</form>`, func(file, form string) {
		if !regexp.MustCompile(`"arn"|"region"|link "sign-|\$action`).MatchString(form) {
			t.Errorf(`%s has neither "arn" nor "region" in %s`, file, form)
		}
	})
}
