package files

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"dodo/deploy/transfer"
	"dodo/provision/authz"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// rsync and the old protocol of scp start their own program on the other side, with its paths last.

// Rsync is that side of rsync, and returns its exit code.
func (s *Service) Rsync(ctx context.Context, actor *authz.Actor, args []string, client Client) (int, error) {
	program, err := parseRsync(args)
	if err != nil {
		return 0, err
	}
	return s.copy(ctx, actor, program, client)
}

// SCP is the same for scp.
func (s *Service) SCP(ctx context.Context, actor *authz.Actor, args []string, client Client) (int, error) {
	program, err := parseSCP(args)
	if err != nil {
		return 0, err
	}
	return s.copy(ctx, actor, program, client)
}

// copy runs a program whose paths are still those of the whole tree.
func (s *Service) copy(ctx context.Context, actor *authz.Actor, program transfer.Program, client Client) (int, error) {
	t, volume := &tree{Service: s, actor: actor, client: client}, ""
	for i, typed := range program.Paths {
		place, err := t.Find(ctx, path.Clean("/"+typed))
		switch {
		case err != nil:
			return 0, err
		case place.Volume == "":
			return 0, errs.Invalid.Errorf("%q is not in a volume", text.Shorten(typed, 100)).
				Hint("give a path like ENV/APP/VOLUME/; here there is %s",
					text.Shorten(strings.Join(place.Children, ", "), 300))
		case volume != "" && volume != place.Volume:
			return 0, errs.Invalid.Errorf("one command copies from one volume").Hint("run it for each")
		}
		volume, program.Paths[i] = place.Volume, "."+place.Within
		// To rsync, a slash at the end means a folder's content.
		if place.Within != "/" && (strings.HasSuffix(typed, "/") || strings.HasSuffix(typed, "/.")) {
			program.Paths[i] += "/"
		}
	}
	program.Stdin, program.Stdout = client.Stream, client.Stream
	return t.runOn(ctx, volume, program)
}

var (
	// rsyncLetters are its short options. What follows an e says what the client can do.
	rsyncLetters = regexp.MustCompile(`^-([a-df-zA-Z0-9]*)(e\d*\.\w*)?$`)
	rsyncNumber  = regexp.MustCompile(`^-[B@]-?\d+$`)
	// rsyncOptions are the long ones that name no file, and follow no link.
	rsyncOptions = strings.Fields(`
		sender append bwlimit checksum-choice checksum-seed compress-choice compress-level debug delay-updates delete
		delete-after delete-before delete-delay delete-during delete-excluded delete-missing-args existing fake-super
		force from0 fsync groupmap iconv ignore-errors ignore-existing ignore-missing-args info inplace list-only
		log-format max-alloc max-delete max-size min-size mkpath modify-window new-compress no-W no-implied-dirs no-r
		no-relative no-specials numeric-ids old-compress open-noatime partial preallocate remove-sent-files
		remove-source-files safe-links size-only skip-compress specials stats suffix timeout usermap msgs2stderr
		no-msgs2stderr block-size`)
	// rsyncFolders are followed by a folder, which must be below the one that is copied to.
	rsyncFolders = strings.Fields("--backup-dir --partial-dir --temp-dir")
)

func parseRsync(args []string) (p transfer.Program, err error) {
	end := slices.Index(args, ".")
	if len(args) == 0 || args[0] != "--server" || end < 0 {
		// With -s, the paths come later, in the stream.
		return p, errs.Usage.Errorf("this is for rsync's own use, without -s or --daemon").
			Hint("run on your machine: rsync -a dist/ dodo:ENV/APP/VOLUME/")
	}
	for i := 1; i < end; i++ {
		option := args[i]
		letters := rsyncLetters.FindStringSubmatch(option)
		name, _, _ := strings.Cut(strings.TrimPrefix(option, "--"), "=")
		switch {
		case letters != nil && !strings.ContainsAny(letters[1], "LkKs"), rsyncNumber.MatchString(option):
		case strings.HasPrefix(option, "--") && slices.Contains(rsyncOptions, name):
		case slices.Contains(rsyncFolders, option) && i+1 < end && filepath.IsLocal(args[i+1]),
			option == "--files-from" && args[i+1] == "-":
			i++
		default:
			return p, errs.Denied.Errorf("the options %s of rsync could lead out of the volume",
				text.Shorten(option, 60)).
				Hint("leave out -L, -k, -K and -s, and those that name a further file or folder")
		}
	}
	p.Args, p.Paths = append([]string{"rsync"}, args[:end+1]...), args[end+1:]
	if len(p.Paths) == 0 {
		p.Paths = []string{"."}
	}
	p.Reads = slices.Contains(args[:end], "--sender")
	return p, nil
}

var scpOption = regexp.MustCompile(`^-([vrpdtf]+|-)$`)

func parseSCP(args []string) (p transfer.Program, err error) {
	count := max(slices.IndexFunc(args, func(arg string) bool { return !scpOption.MatchString(arg) }), 0)
	letters := strings.Join(args[:count], "")
	if !strings.ContainsAny(letters, "tf") {
		return p, errs.Usage.Errorf("this is for scp's own use").
			Hint("run on your machine: scp -r dist/. dodo:ENV/APP/VOLUME/")
	}
	p.Args, p.Paths = append([]string{"scp"}, args[:count]...), args[count:]
	p.Reads = strings.Contains(letters, "f")
	p.FollowsLinks = p.Reads && strings.Contains(letters, "r")
	return p, nil
}
