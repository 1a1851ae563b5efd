package compose

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"dodo/store/util/folder"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

var topKeys = []string{"services", "volumes", "networks", "configs", "secrets", "include", "name"}

// prepareModel turns a file into one that compose-go takes, and can load with no disk.
func (t *translation) prepareModel(f *source, model map[string]any) {
	delete(model, "version")
	for _, key := range sortedKeys(model) {
		switch {
		case strings.HasPrefix(key, "x-") || model[key] == nil:
			delete(model, key)
		case !slices.Contains(topKeys, key):
			t.refuseAt(f, []string{key}, "dodo knows no such key at the top of a file"+text.Suggest(key, topKeys),
				"remove it, or indent it below a service")
		}
	}
	services := yamldoc.Mapping(model["services"])
	for _, name := range t.Omitted {
		delete(services, name)
		t.notef("%s is left out, as dodo's website and sign-in take its place", name)
	}
	for _, name := range sortedKeys(services) {
		keys := yamldoc.Mapping(services[name])
		// These are Coolify's own, and what only `docker compose watch` reads.
		for _, key := range []string{"exclude_from_hc", "develop"} {
			if _, has := keys[key]; has {
				t.noEffect[key] = true
				delete(keys, key)
			}
		}
		if keys["restart"] == false {
			keys["restart"] = "no"
		}
		for i, volume := range yamldoc.List(keys["volumes"]) {
			t.takeInlineFile(f, yamldoc.Mapping(volume), fmt.Sprintf("%s%s/%d", inlineDir, text.Label(name), i))
		}
		if extends := yamldoc.Mapping(keys["extends"]); extends["file"] != nil {
			t.borrowBase(f, services, name)
		}
	}
}

const inlineDir = ".inline/"

// takeInlineFile puts into the folder a file whose content stands in a mount, as Coolify allows.
func (t *translation) takeInlineFile(f *source, mount map[string]any, name string) {
	content, isInline := mount["content"].(string)
	if isInline {
		mode, _ := strconv.ParseUint(fmt.Sprint(mount["mode"]), 8, 32) // with none, it is no program
		file := folder.File{Data: []byte(content), Executable: mode&0o100 != 0}
		file.Executable = file.Executable || bytes.HasPrefix(file.Data, []byte("#!"))
		// Another service may mount it by its path alone.
		if named := path.Join(f.dir, fmt.Sprint(mount["source"])); !t.Files.Has(named) {
			t.Files[named] = file
		}
		t.Files[path.Join(f.dir, name)] = file
		mount["type"], mount["source"] = "bind", "./"+name
	}
	for _, key := range []string{"content", "mode", "is_directory", "isDirectory"} {
		delete(mount, key)
	}
}

// borrowedPrefix starts the name of a service that is only there to be extended.
const borrowedPrefix = "dodo.base."

// borrowBase copies the service that one extends from its file into this one.
func (t *translation) borrowBase(f *source, services map[string]any, name string) {
	at := []string{"services", name, "extends"}
	for depth := 0; ; depth++ {
		keys := yamldoc.Mapping(services[name])
		extends := yamldoc.Mapping(keys["extends"])
		if extends["file"] == nil {
			return
		}
		file := path.Join(f.dir, fmt.Sprint(extends["file"]))
		if !t.Files.Has(file) || path.Dir(file) != f.dir {
			t.refuseAt(f, at, "the file to extend must be beside this one, in the app's folder", sendFolder)
			return
		}
		doc, err := yamldoc.Parse(file, t.Files[file].Data)
		if err != nil {
			t.refuseAt(f, at, err.Error(), "mend that file")
			return
		}
		base := yamldoc.Mapping(yamldoc.Mapping(doc.Plain()["services"])[fmt.Sprint(extends["service"])])
		if base == nil || depth > maxIncludes {
			t.refuseAt(f, at, file+" has no such service, or that extends itself", "name one that it has")
			return
		}
		name = fmt.Sprint(borrowedPrefix, len(services))
		services[name], keys["extends"] = base, map[string]any{"service": name}
		switch next := base["extends"].(type) {
		case string:
			base["extends"] = map[string]any{"service": next, "file": extends["file"]}
		case map[string]any:
			if next["file"] == nil {
				next["file"] = extends["file"]
			}
		}
	}
}
