package busybox

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"dodo/store/util/expect"
)

// shell runs a script as the mover does, with no program but busybox.
type shell func(dir, script string, input []byte) ([]byte, error)

func busyboxShell(t *testing.T) shell {
	program, err := exec.LookPath("busybox")
	if err != nil || os.Geteuid() != 0 {
		if os.Getenv("CI") != "" {
			t.Fatal("CI must run this as root, with busybox")
		}
		t.Skip("this needs root and busybox")
	}
	bin := t.TempDir()
	expect.Must(t, exec.Command(program, "--install", "-s", bin).Run())
	return func(dir, script string, input []byte) ([]byte, error) {
		var complaint bytes.Buffer
		cmd := exec.Command(filepath.Join(bin, "sh"), "-ec", script)
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, []string{"PATH=" + bin}, bytes.NewReader(input), &complaint
		out, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("%w: %s", err, &complaint)
		}
		return out, nil
	}
}

var oddNames = []string{
	"plain", "-rf", "two words", "line\nend", `it's "so" \`, "$(false)`false`", "*", "bücher", "\x81\x88\xff", "...",
	strings.Repeat("n", 93), strings.Repeat("long", 50), "lost+found", Staging,
}

// fillAtRandom makes a tree with every kind of entry that a volume can keep.
func fillAtRandom(t *testing.T, root string, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 1))
	folders := []string{root}
	var pipes, others []string
	for i := range 150 {
		folder, name := folders[r.IntN(len(folders))], oddNames[r.IntN(len(oddNames))]
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err == nil || folder == root {
			path += fmt.Sprint(i)
		}
		switch kind := r.IntN(10); {
		case kind < 2 && len(path) < 2000:
			expect.Must(t, os.Mkdir(path, 0o700))
			folders = append(folders, path)
			continue
		case kind < 4:
			expect.Must(t, os.Symlink([]string{"/nowhere/" + name, "../" + name + "~", name + "~"}[r.IntN(3)], path))
		case kind < 5 && len(others) > 0:
			expect.Must(t, os.Link(others[r.IntN(len(others))], path))
		case kind < 6:
			expect.Must(t, unix.Mkfifo(path, 0o600))
			pipes = append(pipes, path) // GNU tar loses hard links to these
			continue
		default:
			writeAtRandom(t, r, path)
		}
		others = append(others, path)
	}
	ids := []int{0, 33, 1000, 65534, 3_000_000, 1_000_660_000}
	for _, path := range slices.Concat(pipes, others, folders) {
		expect.Must(t, os.Lchown(path, ids[r.IntN(len(ids))], ids[r.IntN(len(ids))]))
		if _, notLink := os.Readlink(path); notLink != nil {
			expect.Must(t, unix.Chmod(path, r.Uint32N(0o10000)))
		}
		at := unix.Timespec{Sec: 1 + r.Int64N(1<<31)}
		expect.Must(t, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW))
	}
}

// writeAtRandom makes a file that is full, or that has a few pieces of data among holes.
func writeAtRandom(t *testing.T, r *rand.Rand, path string) {
	sizes := []int{0, 1, 100, blockSize, blockSize + 1, 70_000, 300_000}
	size := sizes[r.IntN(len(sizes))]
	if r.IntN(10) == 0 {
		size = batchSize + []int{-1, 0, 1, batchSize}[r.IntN(4)]
	}
	file, err := os.Create(path)
	expect.Must(t, err)
	expect.Must(t, file.Truncate(int64(size)))
	write := func(at, length int) {
		data := make([]byte, length)
		_, _ = rand.NewChaCha8([32]byte{byte(r.Uint32())}).Read(data)
		_, err := file.WriteAt(data, int64(at))
		expect.Must(t, err)
	}
	if r.IntN(2) == 0 {
		write(0, size)
	}
	for range min(size, r.IntN(4)) {
		at := r.IntN(size)
		write(at, min(size-at, r.IntN(3*blockSize)))
	}
	expect.Must(t, file.Close())
}

// described is all that a restore must keep of an entry, and the room that it takes.
type described struct {
	facts  string
	blocks int64
}

func describe(t *testing.T, root string) map[string]described {
	all, firstName := map[string]described{}, map[uint64]string{}
	expect.Must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		expect.Must(t, err)
		var st unix.Stat_t
		expect.Must(t, unix.Lstat(path, &st))
		name := strings.TrimPrefix(path, root)
		if firstName[st.Ino] == "" {
			firstName[st.Ino] = name
		}
		target, _ := os.Readlink(path) // most are no links
		d := described{facts: fmt.Sprintf("mode %o, owner %d:%d, time %d, %d links, same as %q, to %q",
			st.Mode, st.Uid, st.Gid, st.Mtim.Sec, st.Nlink, firstName[st.Ino], target)}
		if entry.Type().IsRegular() {
			content, err := os.ReadFile(path)
			expect.Must(t, err)
			d = described{fmt.Sprintf("%s, content %x", d.facts, sha256.Sum256(content)), st.Blocks}
		}
		all[name] = d
		return nil
	}))
	return all
}

// unpackInput packs a folder, and returns what UnpackScript is then sent.
func unpackInput(t *testing.T, run shell, dir string) []byte {
	packed, err := run(dir, PackScript, nil)
	expect.Must(t, err)
	var input bytes.Buffer
	u := NewUnpacker(&input)
	expect.Must(t, ReadPacked(bytes.NewReader(packed), func(h *tar.Header, content io.Reader) error {
		h.Uname, h.Gname, h.Format = "", "", tar.FormatGNU // as a backup keeps it
		expect.Must(t, u.WriteHeader(h))
		_, err := io.Copy(u, content)
		return err
	}))
	expect.Must(t, u.Close())
	return input.Bytes()
}

func TestAVolumeComesBackAsFromGNUTar(t *testing.T) {
	run := busyboxShell(t)
	for seed := range uint64(3) {
		original, restored, byGNU := t.TempDir(), t.TempDir(), t.TempDir()
		fillAtRandom(t, original, seed)
		fillAtRandom(t, restored, seed+100)
		_, err := run(restored, UnpackScript, unpackInput(t, run, original))
		expect.Must(t, err)
		_, err = run(restored, SwapScript, nil)
		expect.Must(t, err)
		gnu := `tar -C "$1" --format=posix --sparse --numeric-owner -cf - . | ` +
			`tar -C "$2" --delay-directory-restore -xpf -`
		expect.Must(t, exec.Command("sh", "-c", gnu, "sh", original, byGNU).Run())

		got := describe(t, restored)
		for source, dir := range map[string]string{"the original": original, "GNU tar's copy": byGNU} {
			want := describe(t, dir)
			if len(got) != len(want) {
				t.Errorf("seed %d: %d entries, and %s has %d", seed, len(got), source, len(want))
			}
			for name, d := range want {
				if got[name].facts != d.facts || got[name].blocks > d.blocks {
					t.Errorf("seed %d: %q is\n%v, and in %s\n%v", seed, name, got[name], source, d)
				}
			}
		}
	}
}

func TestInputThatIsCutOffLeavesNothing(t *testing.T) {
	run := busyboxShell(t)
	original, restored := t.TempDir(), t.TempDir()
	fillAtRandom(t, original, 7)
	expect.Must(t, os.WriteFile(filepath.Join(restored, "old"), nil, 0o600))
	input := unpackInput(t, run, original)
	for _, length := range []int{0, len(input) / 3, bytes.LastIndex(input, []byte("trap"))} {
		if _, err := run(restored, UnpackScript, input[:length]); err == nil {
			t.Errorf("%d of %d bytes were taken for the whole", length, len(input))
		}
		if left := slices.Sorted(maps.Keys(describe(t, restored))); !slices.Equal(left, []string{"", "/old"}) {
			t.Errorf("%d bytes left %q", length, left)
		}
	}
}

func TestAPackThatIsCutOffIsNoticed(t *testing.T) {
	packed, err := busyboxShell(t)(t.TempDir(), PackScript, nil)
	expect.Must(t, err)
	err = ReadPacked(bytes.NewReader(packed[:512]), func(*tar.Header, io.Reader) error { return nil })
	if !errors.Is(err, ErrCutOff) {
		t.Errorf("got %v, want %v", err, ErrCutOff)
	}
}
