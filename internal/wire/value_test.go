package wire

import (
	"reflect"
	"testing"

	"github.com/nemesis/nemesis/cluster"
)

func TestAValueKeepsNothingOfTheOnesBefore(t *testing.T) {
	full := Request{Op: Exec, Args: []string{"ls", "\xff"}, Config: cluster.Config{Members: []cluster.Member{{Name: "n0"}}}, Hardware: map[string][]byte{"n0": {1}}}
	for _, sent := range []Request{full, {}, {Op: Dial, Port: 80}, full} {
		data := Encode(sent)
		for _, size := range []int{0, 10, len(data) - 1} {
			if _, err := Decode[Request](data[:size]); err == nil {
				t.Errorf("%d of %d bytes were taken for a value", size, len(data))
			}
		}
		for range 2 {
			if got, err := Decode[Request](data); err != nil || !reflect.DeepEqual(got, sent) {
				t.Errorf("sent %+v, and got %+v, %v", sent, got, err)
			}
		}
	}
}
