package provision

import (
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/yamldoc"
)

//go:embed env_readme.md
var readme string

const firstSettings = `# The domain is shown for reference. A push cannot change it.
domain: %s

# Who to contact about this environment.
email:

# Whether changes made to the cluster by hand are undone: on or paused.
repair: "on"
`

// firstTree is what a new environment's repository holds.
func (s *Service) firstTree(r *repo.Repo, env store.Env, email string) (*repo.Tree, error) {
	tree, err := r.At("")
	if err != nil {
		return nil, err
	}
	v, err := s.vault(env)
	if err != nil {
		return nil, err
	}
	doc, err := yamldoc.Parse(settingsPath, fmt.Appendf(nil, firstSettings, env.Domain))
	if err != nil {
		return nil, err
	}
	tree.Write(recipientPath, []byte(v.recipient()+"\n"))
	tree.Write(zonePath, fmt.Appendf(nil, "; Your own records in %s. dodo adds the name servers, the apps' addresses and DNSSEC.\n", env.Domain))
	tree.Write("README.md", []byte(strings.NewReplacer("$ENV", env.Name, "$DOMAIN", env.Domain).Replace(readme)))
	return tree, errors.Join(doc.Set([]string{"email"}, email), writeDoc(tree, settingsPath, doc))
}
