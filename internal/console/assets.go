package console

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"sync"
	"time"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

//go:embed assets templates
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"link":     func(page string, pairs ...string) string { return link(Path+"/"+page, pairs...) },
		"random":   rand.Text,
		"arn":      arn.Of,
		"shares":   sharesOf,
		"failure":  failureOf,
		"sentence": sentence,
		"status":   statusBadge,
		"outcome":  outcomeBadge,
		"count":    formatCount[int],
		"count64":  formatCount[int64],
		"duration": formatDuration,
		"lasted":   lasted,
		"payload":  newPayload,
	}).ParseFS(files, "templates/*.html"))
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := files.ReadFile("assets/" + name)
	if name == "graph.css" {
		content, err = []byte(graph.CSS), nil
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
