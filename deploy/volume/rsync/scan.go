package rsync

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// scanScript prints the time, the files that were written since $1, and an end. A large file with one name is
// printed twice.
//
// A program that maps a file into memory changes its time only with the first write after a sync. So a pass that
// another follows syncs, and that one then looks into all that has a newer time, whatever the copy has.
const scanScript = `printf '%s\0' "$(date +%s)"
[ "$2" = false ] || sync -f .
since=$(mktemp)
touch -d "@$1" "$since"
find . -type f -newer "$since" -print0 -size +16384k -links 1 -print0 2>/dev/null
rm "$since"
printf 'end\0'`

const (
	// clockSlack covers a file system that keeps whole seconds, and a write in the second of the scan.
	clockSlack = 2
	// maxScan holds some millions of names.
	maxScan = 256 << 20
)

// changes are the files that have been written since the pass before.
type changes struct {
	began        time.Time
	small, large []string
}

func (p *Pair) scan(ctx context.Context, isLive bool) (found changes, err error) {
	var out limitedBuffer
	args := []string{fmt.Sprint(p.Since.Unix() - clockSlack), fmt.Sprint(isLive)}
	err = p.From(ctx, scanScript, args, nil, &out, io.Discard)
	if out.isFull {
		return found, errs.Limit.Errorf("the names of its changed files take more than %s", text.Bytes(maxScan)).
			Hint("stop the app, and move it then")
	}
	printed, isWhole := strings.CutSuffix(out.String(), "\x00end\x00")
	names := strings.Split(printed, "\x00")
	seconds, timeErr := strconv.ParseInt(names[0], 10, 64)
	if err != nil || !isWhole || timeErr != nil {
		return found, errors.Join(ErrCutOff, err)
	}
	found.began = time.Unix(seconds, 0)
	for i := 1; i < len(names); i++ {
		if i+1 < len(names) && names[i+1] == names[i] {
			found.large = append(found.large, names[i])
			i++
		} else {
			found.small = append(found.small, names[i])
		}
	}
	return found, nil
}

type limitedBuffer struct {
	strings.Builder
	isFull bool
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.isFull = b.isFull || b.Len()+len(p) > maxScan; b.isFull {
		return len(p), nil
	}
	return b.Builder.Write(p)
}

// Room is how a volume stands on its disk, in bytes.
type Room struct {
	Used, Free int64
	// Disk is the same for volumes that share their room.
	Disk string
}

// Measure counts a volume's files.
func Measure(ctx context.Context, volume Shell) (room Room, err error) {
	var out text.Head
	const script = `du -sk . 2>/dev/null | cut -f 1; stat -f -c '%a %S %i-%b' .`
	if err := volume(ctx, script, nil, nil, &out, io.Discard); err != nil {
		return room, err
	}
	var blockSize int64
	if _, err := fmt.Fscan(bytes.NewReader(out), &room.Used, &room.Free, &blockSize, &room.Disk); err != nil {
		return room, ErrCutOff
	}
	room.Used, room.Free = room.Used<<10, room.Free*blockSize
	return room, nil
}
