// Command counter counts the requests for each path, or passes them on to the
// node at the address in its argument.
package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
)

func main() {
	var mu sync.Mutex
	counts := map[string]int{}
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		counts[r.URL.Path]++
		fmt.Fprint(w, counts[r.URL.Path])
	})
	if len(os.Args) > 1 {
		handler = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: os.Args[1] + ":8080"})
	}
	log.Fatal(http.ListenAndServe(":8080", handler))
}
