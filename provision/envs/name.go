package envs

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"dodo/store"
)

var (
	moods = strings.Fields(`amber bold brisk calm clever cosy eager gentle glad keen
		lively lucky merry mild nimble quiet rosy sunny swift witty`)
	birds = strings.Fields(`avocet crane curlew dove egret finch heron ibis kestrel kiwi
		lark magpie oriole owl plover puffin robin stork tern wren`)
)

// freeName makes up a name that no environment has, nor its default domain.
func (s *Service) freeName(tx *store.Tx) (name string) {
	for try := range 100 {
		name = moods[rand.IntN(len(moods))] + "-" + birds[rand.IntN(len(birds))]
		if try >= 10 {
			name = fmt.Sprintf("%s-%d", name, rand.IntN(10000))
		}
		if !store.Envs.Has(tx, name) && s.Domains.CheckFree(tx, name+"."+s.Domains.Base, name, false) == nil {
			break
		}
	}
	return name
}
