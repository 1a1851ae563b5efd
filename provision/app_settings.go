package provision

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/store/repo"
	"dodo/store/yamldoc"
)

// none empties a list, such as that of websites.
const none = "none"

// AppSettings are the changes that a command makes to an app's file.
type AppSettings struct {
	Options
	// Source, Repo, Version and Credentials are as in the file. Archive is a
	// chart to put into the repository in their place.
	Source, Repo, Version, Credentials string
	Archive                            []byte
	// Values is a YAML file. Set and SetString, each KEY=VALUE, come after it.
	Values         []byte
	Set, SetString []string
	// SetSecret, each KEY=NAME, fills values from secrets.
	SetSecret []string
	// Each Expose goes with the Subdomain, Host and Path at the same place.
	Expose, Subdomain, Host, Path []string
	StripPrefix                   *bool
	Publish                       []string
	// Network and Auth are as in the file. Each of the lists replaces the file's.
	Network, Auth            string
	Groups, AuthExempt, OIDC []string
	// Clusters and Needs are an infrastructure app's.
	Clusters string
	Needs    []string
	Image    ImageSettings
}

// editor changes one app's file, and the secrets that go with it.
type editor struct {
	*app
	service *Service
	tree    *repo.Tree
	// isNew means that websites on the command line replace the chart's.
	isNew bool
}

func (e editor) apply(s AppSettings) error {
	for _, step := range []func(AppSettings) error{e.setImage, e.setValues, e.setNetwork, e.setWebsites, e.setPorts, e.setSignIn, e.setFleet} {
		if err := step(s); err != nil {
			return err
		}
	}
	return writeDoc(e.tree, e.site.appPath(e.name), e.Doc)
}

// set changes one value. One that the chart treats as a secret is stored as one.
func (e editor) set(path []string, value any) error {
	key := apps.SpellKey(path)
	if e.chart.Generate[key] != "" {
		secret, isText := value.(string)
		if value == nil {
			return nil
		} else if !isText {
			return fmt.Errorf("%s is a secret, and YAML would not read it as text; put it in quotes", key)
		}
		e.Doc.Delete("secrets", key)
		return e.service.putSecret(e.site.env, e.tree, apps.GeneratedName(e.name, key), []byte(secret))
	}
	if e.Doc.Delete("secrets", key); value == nil && e.Source == apps.ImageChart {
		e.Doc.Delete(append([]string{"values"}, path...)...)
		return nil
	}
	return withoutPlaces(e.Doc.Set(append([]string{"values"}, path...), value))
}

func (e editor) setSecret(path []string, name string) error {
	e.Doc.Delete(append([]string{"values"}, path...)...)
	return e.Doc.Set([]string{"secrets", apps.SpellKey(path)}, name)
}

func (e editor) setValues(s AppSettings) error {
	given, err := yamldoc.Parse("the values on standard input", s.Values)
	if err != nil {
		return fmt.Errorf("%v", err) // with its place, which is the user's own file
	}
	var values yamldoc.Values
	bad := given.Decode(&values)
	if err := errors.Join(bad, e.merge(nil, values)); err != nil {
		return err
	}
	for i, assignment := range slices.Concat(s.Set, s.SetString, s.SetSecret) {
		key, raw, ok := strings.Cut(assignment, "=")
		if !ok {
			return errors.New("a --set has no = in it; write it as KEY=VALUE")
		}
		path, err := apps.ParseKey(key)
		switch {
		case err != nil:
		case i < len(s.Set) && e.chart.Generate[apps.SpellKey(path)] == "":
			err = e.set(path, e.chart.Inputs.Value(path, raw))
		case i < len(s.Set)+len(s.SetString):
			err = e.set(path, raw)
		case e.Source == apps.ImageChart && len(path) == 1:
			err = e.setSecret([]string{"env", key}, raw)
		default:
			err = e.setSecret(path, raw)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// merge sets each leaf, so that what the file holds beside them stays.
func (e editor) merge(at []string, values map[string]any) (err error) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		path := append(slices.Clone(at), key)
		if below, ok := values[key].(map[string]any); ok && len(below) > 0 {
			err = e.merge(path, below)
		} else {
			err = e.set(path, values[key])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// setWebsites adds a website for each --expose, or replaces the one at its
// address. With no --expose, the address flags move the websites that there are.
func (e editor) setWebsites(s AppSettings) error {
	sites, expose := slices.Clone(e.WebsitesWith(e.chart)), s.Expose
	if len(expose) > 0 && (e.isNew || expose[0] == none) {
		sites, expose = []apps.Website{}, slices.DeleteFunc(slices.Clone(expose), func(s string) bool { return s == none })
	}
	count := max(len(expose), len(s.Subdomain), len(s.Host), len(s.Path))
	if s.StripPrefix != nil {
		count = max(count, 1)
	}
	if count == 0 && len(s.Expose) == 0 && (!e.isNew || len(sites) == 0) {
		return nil
	}
	for i := range count {
		var site apps.Website
		at := len(sites)
		if i < len(expose) {
			site.Service, site.Port = apps.ParseTarget(expose[i])
		} else if i < len(sites) && len(expose) == 0 {
			site, at = sites[i], i
		} else if len(sites) > 0 {
			site.Service, site.Port = sites[len(sites)-1].Service, sites[len(sites)-1].Port
		}
		s.address(&site, i)
		if same := slices.IndexFunc(sites, func(other apps.Website) bool { return e.sameAddress(site, other) }); same >= 0 && at == len(sites) && !e.isNew {
			at = same
		}
		sites = slices.Replace(sites, at, min(at+1, len(sites)), site)
	}
	e.Websites = &sites
	return e.Doc.Set([]string{"websites"}, sites)
}

func (s AppSettings) address(site *apps.Website, i int) {
	if i < len(s.Subdomain) {
		site.Subdomain, site.Host = s.Subdomain[i], ""
	}
	if i < len(s.Host) {
		if site.Host = s.Host[i]; i >= len(s.Subdomain) {
			site.Subdomain = ""
		}
	}
	if i < len(s.Path) {
		site.Path = s.Path[i]
	}
	if s.StripPrefix != nil {
		site.StripPrefix = *s.StripPrefix
	}
}

func (e editor) sameAddress(a, b apps.Website) bool {
	one, err := a.Address(e.name, e.site.env.Domains(), e.IsPrivate())
	other, _ := b.Address(e.name, e.site.env.Domains(), e.IsPrivate())
	return err == nil && one == other
}

func (e editor) setPorts(s AppSettings) error {
	ports := slices.Clone(e.PortsWith(e.chart))
	if len(s.Publish) == 0 && (!e.isNew || len(ports) == 0) {
		return nil
	}
	for _, typed := range s.Publish {
		if typed == none {
			ports = []apps.Published{}
		} else if p, err := apps.ParsePublished(typed); err != nil {
			return err
		} else if !slices.Contains(ports, p) {
			ports = append(ports, p)
		}
	}
	return e.Doc.Set([]string{"ports"}, ports)
}

func (e editor) setFleet(s AppSettings) (err error) {
	if s.Clusters != "" {
		err = e.Doc.Set([]string{"clusters"}, s.Clusters)
	}
	if needs := slices.DeleteFunc(slices.Clone(s.Needs), func(need string) bool { return need == none }); len(needs) > 0 {
		err = errors.Join(err, e.Doc.Set([]string{"needs"}, needs))
	} else if s.Needs != nil {
		e.Doc.Delete("needs")
	}
	return err
}
