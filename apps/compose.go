package apps

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"dodo/apps/composefile"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/folder"
	"dodo/store/util/text"
)

// A folder with a compose file is packed, pinned and backed up as a chart is. Its archive has no Chart.yaml.

// composeTop is the folder in such an archive.
const composeTop = "compose"

// AppPlaceholder stands for the app's name in a subdomain.
const AppPlaceholder = "$APP"

// PackCompose makes the chart of a folder with a compose file.
func PackCompose(files folder.Files) (*Chart, error) {
	delete(files, "Chart.yaml")
	archive, err := packBelow(composeTop, files)
	if err != nil {
		return nil, err
	}
	if len(archive) > MaxChartSize {
		return nil, errFolderTooLarge
	}
	return composeChart(archive, files)
}

// PackComposeFile makes the chart of a compose file that comes alone.
func PackComposeFile(data []byte) (*Chart, error) {
	return PackCompose(folder.Files{composefile.Names[0]: {Data: data}})
}

// OnlyComposeFile returns the text of a compose file that has no other files beside it.
func (c *Chart) OnlyComposeFile() (string, error) {
	if c.Compose == nil || len(c.Compose.Files) != 1 {
		return "", errs.Conflict.Errorf("the app has not come from a single compose file").
			Hint("change it in the environment's git repository")
	}
	return text.Decode(c.Compose.Files[c.Compose.Main[0]].Data)
}

var errFolderTooLarge = errs.Limit.
	Errorf("the folder is larger than the limit of %s, or of %s packed",
		text.Size(MaxUnpackedSize), text.Size(MaxChartSize)).
	Hint("leave out its data, and copy that into the app's volumes with sftp or rsync")

// ArchiveOfUpload returns what OpenChart takes, for a chart's archive, a compose file, or the tar file of its folder.
func ArchiveOfUpload(data []byte) ([]byte, error) {
	files := folder.Files{composefile.Names[0]: {Data: data}}
	switch {
	case len(data) == 0:
		return nil, errs.Invalid.Errorf("standard input is empty").
			Hint("send a chart's .tgz file, a compose file, or its folder as from: tar -cz .")
	case isGzip(data) && !holdsComposeFile(data), checkNotPointer("", data) != nil:
		return data, nil // OpenChart says what is wrong with it
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return nil, errs.Invalid.Errorf("standard input is a zip file").Hint("send a tar file, as from: tar -cz .")
	case isGzip(data) || isTar(data):
		var err error
		if files, err = readFolder(data); err != nil {
			return nil, err
		}
	}
	if files.Has("Chart.yaml") && composefile.MainFile(files) == "" {
		return nil, notWhole(gzip.ErrHeader)
	}
	chart, err := PackCompose(files)
	if err != nil {
		return nil, err
	}
	return chart.Archive, nil
}

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

func isTar(data []byte) bool {
	const magicAt = 257
	return len(data) > magicAt && bytes.HasPrefix(data[magicAt:], []byte("ustar"))
}

// holdsComposeFile reports whether an archive has one at its top or in its one folder, and is no chart.
func holdsComposeFile(archive []byte) bool {
	var names []string
	_, _ = readTar(archive, func(name string) bool { // what can be read of a broken one will do
		if strings.Count(name, "/") < 2 {
			names = append(names, name)
		}
		return true
	})
	isCompose := func(name string) bool { return slices.Contains(composefile.Names, path.Base(name)) }
	isChart := func(name string) bool { return path.Base(name) == "Chart.yaml" }
	return slices.ContainsFunc(composefile.Names, func(name string) bool { return slices.Contains(names, name) }) ||
		slices.ContainsFunc(names, isCompose) && !slices.ContainsFunc(names, isChart)
}

// readTar reads a tar file, plain or gzipped.
func readTar(archive []byte, skip func(name string) bool) (folder.Files, error) {
	var from io.Reader = bytes.NewReader(archive)
	if isGzip(archive) {
		unzipped, err := gzip.NewReader(from)
		if err != nil {
			return nil, err
		}
		from = unzipped
	}
	limited := &io.LimitedReader{R: from, N: MaxUnpackedSize}
	files, err := folder.ReadTar(limited, maxFileSize, MaxUnpackedSize, skip)
	if err == nil {
		// gzip's checksum comes last, and a tar file that ends between two entries reads as a whole one.
		_, err = io.Copy(io.Discard, limited)
		if !isGzip(archive) && !bytes.HasSuffix(archive, make([]byte, 1024)) {
			err = errors.Join(err, io.ErrUnexpectedEOF)
		}
	}
	if limited.N == 0 || errors.Is(err, folder.ErrTooLarge) {
		return nil, errFolderTooLarge
	}
	return files, err
}

// isClutter is for what git and macOS keep beside a folder's files.
func isClutter(name string) bool {
	base := path.Base(name)
	return slices.Contains(strings.Split(name, "/"), ".git") || base == ".gitmodules" || base == ".DS_Store" ||
		strings.HasPrefix(base, "._")
}

// readFolder takes a folder that was packed from within, or by its name.
func readFolder(archive []byte) (folder.Files, error) {
	files, err := readTar(archive, isClutter)
	if err != nil && errs.CodeOf(err) == errs.Failed {
		return nil, errs.Invalid.Errorf("the folder's archive is not whole (%v)", err).Hint("pack and send it again")
	}
	if err != nil {
		return nil, err
	}
	if names := files.Names(); len(names) > 0 {
		top, _, _ := strings.Cut(names[0], "/")
		if below := files.Below(top); len(below) == len(files) {
			files = below
		}
	}
	if name, found := unfitForGit(files); found {
		return nil, errs.Invalid.Errorf("the archive's entry %q cannot go into a repository", text.Shorten(name, 200)).
			Hint("leave it out with tar's --exclude")
	}
	return files, nil
}

func openCompose(archive []byte) (*Chart, error) {
	files, err := readFolder(archive)
	if err != nil {
		return nil, err
	}
	return composeChart(archive, files)
}

func composeChart(archive []byte, files folder.Files) (*Chart, error) {
	project, err := composefile.Open(files)
	if err != nil {
		return nil, err
	}
	c := &Chart{
		Archive: archive, Digest: store.Digest(archive), Compose: project,
		Name: text.Label(project.Name), Description: text.Line(project.Description), Defined: true, HasNotes: true,
	}
	// A compose file has no version of its own, so any other content counts as an update.
	c.Version = c.Digest[len(c.Digest)-8:]
	for _, site := range project.Websites {
		if !site.Closed {
			c.Websites = append(c.Websites, c.WebsiteFor(site))
		}
	}
	if project.NeedsSignIn {
		c.Auth = string(store.AuthRequired)
	}
	if err := c.readDefinition(files["dodo.yaml"].Data); err != nil {
		return nil, err
	}
	return c, c.describeVariables()
}

// WebsiteFor is where a website of the compose file is, until the app's settings move it.
func (c *Chart) WebsiteFor(site composefile.Website) Website {
	w := Website{Service: site.Service, Port: Port(site.Port), Path: site.Path}
	// As under Coolify, the service does not see the path.
	w.StripPrefix = site.Path != ""
	if site.Label != "" && site.Label != c.Compose.Websites[0].Label {
		w.Subdomain = AppPlaceholder + "-" + site.Label
	}
	return w
}

// describeVariables makes the compose file's variables the chart's inputs.
func (c *Chart) describeVariables() (err error) {
	env := &Schema{Properties: map[string]*Schema{}, Others: &Schema{Type: typeList{"string"}}}
	defaults := map[string]string{}
	if c.Generate == nil {
		c.Generate = map[string]string{}
	}
	for _, v := range c.Compose.Variables {
		env.Properties[v.Name] = &Schema{Type: typeList{"string"}, Description: v.Description}
		switch {
		case v.Generate != "":
			c.Generate["env."+v.Name] = v.Generate
		case v.Default != "":
			defaults[v.Name] = v.Default
		case v.Required:
			env.Required = append(env.Required, v.Name)
		}
	}
	c.Inputs = &Schema{Properties: map[string]*Schema{"env": env}}
	c.defaults, err = yaml.Marshal(map[string]map[string]string{"env": defaults})
	return err
}
