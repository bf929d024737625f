// Shop stands in for the services that docs/guides/without-aws.md maps an application onto:
// its functions, the readers of its queue of approvals, and those of its topic of alerts.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"log"
	"net/http"
	"time"
)

var (
	address   = flag.String("listen", "127.0.0.1:9001", "the address to listen on")
	stepstead = flag.String("stepstead", "http://127.0.0.1:8083", "the URL of stepstead dev")
)

func main() {
	flag.Parse()
	http.HandleFunc("POST /functions/{name}", function)
	http.HandleFunc("POST /approvals", approve)
	http.HandleFunc("POST /alerts", func(_ http.ResponseWriter, r *http.Request) {
		alert, _ := io.ReadAll(r.Body)
		log.Printf("alert: %q", alert)
	})
	log.Fatal((&http.Server{Addr: *address, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe())
}

func function(w http.ResponseWriter, r *http.Request) {
	reply := map[string]string{"function": r.PathValue("name"), "state": r.Header.Get("Stepstead-State")}
	if err := json.NewEncoder(w).Encode(reply); err != nil {
		log.Print(err)
	}
}

// approve approves every order at once, with SendTaskSuccess.
func approve(w http.ResponseWriter, r *http.Request) {
	var message struct{ Token string }
	if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	body, _ := json.Marshal(map[string]string{"taskToken": message.Token, "output": `"approved"`})
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, *stepstead, bytes.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	request.Header.Set("X-Amz-Target", "AWSStepFunctions.SendTaskSuccess")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	w.WriteHeader(response.StatusCode)
}
