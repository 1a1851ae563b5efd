// Package busybox is how a volume's files are copied through a pod of busybox
// 1.35: the scripts that run there, in the volume's root, and what they are sent.
package busybox

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"dodo/store/util/errs"
)

const (
	// Staging is the folder in which a restore is unpacked, beside the old content.
	Staging = ".dodo-restore"
	// endMark follows a whole archive. One that is cut off between two files
	// would otherwise look whole.
	endMark = "dodo-end-of-volume"
)

// PackScript writes what ReadPacked reads.
const PackScript = "tar -cf - . && printf " + endMark

// UnstageScript removes what has been staged.
const UnstageScript = "rm -rf " + Staging + " " + Staging + ".in"

// StageEmptyScript stages a folder with the owner and mode of the volume's root, and nothing in it. A new
// volume is root's until its app mounts it, and the app's program must be able to write there.
const StageEmptyScript = UnstageScript + `
mkdir -m "$(stat -c %a .)" ` + Staging + `
chown "$(stat -c %u:%g .)" ` + Staging + `
[ "$(stat -c %u:%g .)" != 0:0 ] || chmod 777 ` + Staging

// SwapScript replaces the volume's content with what UnpackScript has staged.
const SwapScript = `staged=` + Staging + `
modified=$(stat -c %Y $staged)
find . -mindepth 1 -maxdepth 1 ! -name $staged ! -name lost+found -exec rm -rf {} +
chown "$(stat -c %u:%g $staged)" .
chmod "$(stat -c %a $staged)" .
find $staged -mindepth 1 -maxdepth 1 -exec mv {} . ';'
rmdir $staged
touch -d "@$modified" .`

// ErrCutOff means that PackScript's output lacks its end.
var ErrCutOff error = errs.Unavailable.Errorf("the copy was cut off")

// ReadPacked calls each with every entry of a volume. Names are relative, and "./" is its root.
func ReadPacked(packed io.Reader, each func(*tar.Header, io.Reader) error) error {
	entries := tar.NewReader(packed)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		top, _, _ := strings.Cut(strings.TrimPrefix(header.Name, "./"), "/")
		if top == Staging || top == "lost+found" {
			continue
		}
		header.Uid, header.Gid = wholeID(header.Uid, header.Uname), wholeID(header.Gid, header.Gname)
		if err := each(header, entries); err != nil {
			return err
		}
	}
	rest, err := io.ReadAll(io.LimitReader(packed, 1<<20))
	if err != nil {
		return err
	}
	if !bytes.HasSuffix(rest, []byte(endMark)) {
		return ErrCutOff
	}
	return nil
}

// wholeID repairs an owner's number, which busybox cuts to 24 bits. It writes all
// of it as the name of an owner that it does not know.
func wholeID(id int, name string) int {
	if whole, err := strconv.Atoi(name); err == nil {
		return whole
	}
	return id
}
