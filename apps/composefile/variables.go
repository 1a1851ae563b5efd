package composefile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Variable is one that a compose file names.
type Variable struct {
	Name, Default, Description string
	// Required means that a template's form asks for it.
	Required bool
	// Generate is the kind of secret that dodo makes for it, if it makes one.
	Generate string
	// demanded is the text after its :? if it has one.
	demanded string
}

// reference finds $NAME and ${NAME, with the operator that follows. It also finds $$, which is neither.
var reference = regexp.MustCompile(`\$\$|\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)(:?[-?])?`)

// maxDefault keeps a file of nested variables from costing its square.
const maxDefault = 4096

func (p *Project) findVariables(value any) {
	switch value := value.(type) {
	case string:
		for _, at := range reference.FindAllStringSubmatchIndex(value, -1) {
			group := func(n int) string { return value[max(at[2*n], 0):max(at[2*n+1], 0)] }
			p.addReference(group(1)+group(2), group(3), value[at[1]:])
		}
	case []any:
		for _, item := range value {
			p.findVariables(item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			// The content of Coolify's inline files is not filled in.
			if key != "content" || value["target"] == nil {
				p.findVariables(value[key])
			}
		}
	}
}

func (p *Project) addReference(name, operator, rest string) {
	if name == "" || strings.HasPrefix(name, "DODO_") {
		return
	}
	switch v := p.variable(name); strings.TrimPrefix(operator, ":") {
	case "-":
		v.Default = cmp.Or(v.Default, untilBrace(rest))
	case "?":
		v.demanded = cmp.Or(v.demanded, untilBrace(rest))
	}
}

var simpleReference = regexp.MustCompile(`\$\w+|\$\{\w+(?::?-([^{}]*)|:?\?[^{}]*)?\}`)

// withDefaults fills in each variable's default, or else some text.
func withDefaults(value, otherwise string) string {
	return simpleReference.ReplaceAllStringFunc(value, func(found string) string {
		return cmp.Or(simpleReference.FindStringSubmatch(found)[1], otherwise)
	})
}

// untilBrace returns the text before the brace that ends a variable.
func untilBrace(rest string) string {
	depth := 0
	for i, c := range rest[:min(len(rest), maxDefault)] {
		switch {
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return rest[:i]
		case c == '}':
			depth--
		}
	}
	return ""
}

// maxVariables is ten times what the largest public template has. Further ones work, and are not listed.
const maxVariables = 2000

// variable returns that of a name, which it adds if it is new.
func (p *Project) variable(name string) *Variable {
	i := slices.IndexFunc(p.Variables, func(v Variable) bool { return v.Name == name })
	switch {
	case i >= 0:
		return &p.Variables[i]
	case len(p.Variables) == maxVariables:
		return new(Variable)
	}
	p.Variables = append(p.Variables, Variable{Name: name})
	return &p.Variables[len(p.Variables)-1]
}

// dropVariables takes out those that dodo fills in itself.
func (p *Project) dropVariables(isOwn func(name string) bool) {
	p.Variables = slices.DeleteFunc(p.Variables, func(v Variable) bool { return isOwn(v.Name) })
}

// Place is where an app runs.
type Place struct {
	App, Domain string
	// HostOf returns that of a website which the file asks for, wherever the app's settings have put it.
	HostOf func(Website) string
}

// Provided returns the variables that dodo fills in. given are those that the app has been given.
func (p *Project) Provided(at Place, given map[string]string) map[string]string {
	host := at.HostOf(Website{})
	provided := map[string]string{
		"COMPOSE_PROJECT_NAME": at.App, "PWD": ".", "HOME": "~", "DODO_HOST": host, "DODO_URL": "https://" + host,
	}
	p.provideCoolify(provided, at)
	maps.Copy(provided, p.Tokens(given))
	if p.isRuntipi {
		maps.Copy(provided, runtipiVariables(at, host, p.port))
	}
	return provided
}
