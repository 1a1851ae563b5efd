package appspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/apps/composefile"
	"dodo/apps/dotenv"
	"dodo/deploy/compose"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/folder"
)

// completeCompose checks and records what is particular to a compose file.
func (a *App) completeCompose() error {
	project := a.Chart.Compose
	if project == nil {
		return nil
	}
	if a.Target.Kind() == apps.Infra {
		cause := errs.Invalid.Errorf("an infrastructure app is a Helm chart, and no compose file")
		return a.Doc.Wrap([]string{"source"}, cause.Hint("install it in an environment"))
	}
	a.Revision.Compose, a.Revision.BuildsServices = true, project.MayBuild()
	a.Hide.Show(project.ServiceNames()...)
	return nil
}

// SentSecrets name those that have come with a compose file, from its .env file or its folder. They may hold an image's
// tag or a path, so they are a part of its version.
func (a *App) SentSecrets() (names []string) {
	for key, name := range a.Secrets {
		isOwn := strings.HasPrefix(name, apps.GeneratedName(a.Name, "env.")) ||
			strings.HasPrefix(name, apps.GeneratedName(a.Name, "file."))
		if a.Chart.Compose != nil && isOwn && a.Chart.Generate[key] == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// readVariables gathers those of a compose file, once the app's secrets are among its values.
func (a *App) readVariables() error {
	project := a.Chart.Compose
	if project == nil {
		return nil
	}
	given, err := a.textsAt("env")
	if err != nil {
		return err
	}
	file, err := dotenv.Expand(project.Files[composefile.DotEnv].Data, given)
	if err != nil {
		return a.Doc.Errorf([]string{"source"}, "%s/%s: %w", a.Source, composefile.DotEnv, err)
	}
	a.variables = map[string]string{}
	maps.Copy(a.variables, file.Variables)
	maps.Copy(a.variables, given)
	for _, token := range project.Tokens(a.variables) {
		a.Hide.Add(token)
	}
	a.secretFiles, err = a.textsAt("files")
	for _, content := range a.secretFiles {
		inside, _ := dotenv.Read([]byte(content)) // any other file is hidden whole
		for _, value := range inside.Variables {
			a.Hide.Add(value)
		}
	}
	return err
}

// MissingVariables describes those that a template's form asks for, and that the app has not been given.
func (a *App) MissingVariables() (missing []string) {
	if a.Chart.Compose == nil {
		return nil
	}
	for _, v := range a.Chart.Compose.Variables {
		if v.Required && a.variables[v.Name] == "" {
			missing = append(missing, fmt.Sprintf("%s (%s)", v.Name, v.Description))
		}
	}
	return missing
}

// textsAt reads a mapping among the app's values.
func (a *App) textsAt(key string) (map[string]string, error) {
	values, isMapping := a.Values[key].(map[string]any)
	texts := map[string]string{}
	for name, value := range values {
		switch value.(type) {
		case nil:
		case string, int:
			texts[name] = fmt.Sprint(value)
		default:
			cause := errs.Invalid.Errorf("%s.%s must be text", key, name)
			return nil, a.Doc.Wrap([]string{"values", key, name}, cause.Hint("put it in quotes"))
		}
	}
	if !isMapping && a.Values[key] != nil {
		return nil, a.Doc.Errorf([]string{"values", key}, "%s must hold indented lines of the form `NAME: value`", key)
	}
	return texts, nil
}

// locateServiceImages takes each service's image as this revision has it, or else as the latest had.
func (l *Loader) locateServiceImages(a *App) error {
	env, isEnv := a.Target.(target.Env)
	if !isEnv || !a.Revision.Compose {
		return nil
	}
	known, _, err := store.ServiceImages.Read(l.Store, a.Ref().Key())
	if err != nil {
		return err
	}
	isOther := func(image store.ServiceImage) bool { return image.SpecHash != a.Revision.SpecHash }
	a.serviceImages = map[string]compose.Image{}
	for _, image := range slices.Concat(known, slices.DeleteFunc(slices.Clone(known), isOther)) {
		located := compose.Image{Arch: image.Arch, Config: image.Config}
		if image.Digest != "" {
			located.Reference = l.Images.Reference(env.Record, a.Name, image.Digest)
		}
		a.serviceImages[image.Service] = located
	}
	if a.Revision.BuildsServices {
		a.kept.pullSecret, err = l.Images.PullSecret(env.Record)
		a.Hide.Add(a.kept.pullSecret)
	}
	return err
}

// composeInput is a complete app's compose file, with all that fills it in.
func (a *App) composeInput(env store.Env) *compose.Input {
	project := a.Chart.Compose
	in := &compose.Input{
		App: a.Name, Files: maps.Clone(project.Files), Main: project.Main, Omitted: project.Omitted,
		Notes: a.composeNotes(),
		Given: a.variables, Defaults: project.Defaults, SharedFolders: project.SharedFolders,
		Provided: project.Provided(composefile.Place{App: a.Name, Domain: env.Domain, HostOf: a.hostOf}, a.variables),
		Images:   a.serviceImages, PullSecret: a.kept.pullSecret,
	}
	if a.clientSecret != "" {
		in.Provided["DODO_OIDC_ISSUER"], in.Provided["DODO_OIDC_CLIENT_ID"] = auth.Issuer(env), a.Name
		in.Provided["DODO_OIDC_CLIENT_SECRET"] = a.clientSecret
	}
	for name, content := range a.secretFiles {
		if !slices.Contains(project.Main, name) {
			in.Files[name] = folder.File{Data: []byte(content)}
		}
	}
	for _, site := range a.Sites {
		in.Targets = append(in.Targets, compose.Target{Service: site.Service, Port: site.Port, Protocol: "TCP"})
	}
	for _, p := range a.Published {
		in.Targets = append(in.Targets, compose.Target{
			Service: p.Service, Port: string(p.Port), Protocol: p.Transport(),
		})
	}
	for _, m := range a.Mounts {
		in.Mounts = append(in.Mounts, compose.Mount(m))
	}
	return in
}

// hostOf returns that of the app's website which is nearest to one that its compose file asks for.
func (a *App) hostOf(asked composefile.Website) string {
	isFirst := asked.Service == "" || asked == a.Chart.Compose.Websites[0]
	for _, fits := range []func(store.Site) bool{
		func(site store.Site) bool { return site.Service == asked.Service && site.Port == asked.Port },
		func(site store.Site) bool { return site.Service == asked.Service },
		func(store.Site) bool { return isFirst },
	} {
		if i := slices.IndexFunc(a.Sites, fits); i >= 0 {
			return a.Sites[i].Host
		}
	}
	address, _ := a.Chart.WebsiteFor(asked).Address(a.Name, a.Target.Domains(), a.IsPrivate()) // any will do
	return address.Host
}

func (a *App) composeNotes() string {
	generated := slices.Sorted(maps.Keys(a.Chart.Generate))
	if len(generated) == 0 {
		return ""
	}
	for i, key := range generated {
		generated[i] = strings.TrimPrefix(key, "env.")
	}
	return fmt.Sprintf("dodo has generated %s.\nRead one with: ssh dodo secret get %s %s\n",
		strings.Join(generated, ", "), a.Target, apps.GeneratedName(a.Name, "env.NAME"))
}
