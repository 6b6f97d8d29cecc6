//go:build nemesis_vendor

package nodebin

// Never compiled. "go mod tidy" and "go mod vendor" follow imports under every
// build tag, so this gives a user's module all that compile needs.
import _ "github.com/nemesis/nemesis/cmd/nemesis-node"
