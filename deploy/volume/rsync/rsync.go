// Package rsync makes one volume equal to another, in another cluster, by an rsync in a pod at each end. dodo joins
// their streams, so neither cluster needs a way to the other.
package rsync

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

var (
	//go:embed common.sh
	commonScript string
	//go:embed send.sh
	sendScript string
	//go:embed receive.sh
	receiveScript string
)

// Shell runs a script with arguments in a volume's root.
type Shell func(ctx context.Context, script string, args []string, stdin io.Reader, stdout, stderr io.Writer) error

// Pair is a volume and its copy.
type Pair struct {
	From, To Shell
	// Since is a time before which no file has changed unseen by the copy. Each pass that misses nothing moves it on.
	Since time.Time
	// Sent counts what has gone to the copy.
	Sent *atomic.Int64
}

// keeping has the copy keep all that an app can see. What a cluster's own security has set stays with that cluster.
var keeping = []string{
	"--archive", "--acls", "--xattrs", "--filter=-x security.*", "--filter=-x trusted.*", "--numeric-ids",
	"--modify-window=-1", // which compares nanoseconds too
}

// Pass brings the copy up to date. With isLive, the app writes meanwhile, so that another pass must follow.
func (p *Pair) Pass(ctx context.Context, isLive bool) error {
	changed, err := p.scan(ctx, isLive)
	if err != nil {
		return err
	}
	// rsync would write all of a database's file anew for a change of one page.
	var inPlaceErr error
	if len(changed.large) > 0 {
		flags := []string{"--inplace"}
		if isLive {
			flags = append(flags, "--sparse") // this is slow, and the last pass brings few new holes
		}
		list := joinNames(changed.large)
		if inPlaceErr = p.run(ctx, "--files-from", list, list, flags); !isTolerable(inPlaceErr, isLive) {
			return inPlaceErr
		}
	}
	excluded := []string{"/lost+found"}
	if isLive {
		for _, name := range changed.large {
			excluded = append(excluded, patternFor(name))
		}
	}
	flags := []string{"--hard-links", "--sparse", "--partial", "--delete"}
	err = p.run(ctx, "--exclude-from", joinNames(excluded), joinNames(changed.small), flags)
	if !isTolerable(err, isLive) {
		return err
	}
	if !hasCode(inPlaceErr, somePassedOver) && !hasCode(err, somePassedOver) {
		p.Since = changed.began
	}
	return nil
}

// These are rsync's exit codes for files that it could not copy, and for files that were deleted meanwhile.
const somePassedOver, someVanished = 23, 24

type exitError struct {
	code  int
	words string
}

func (e exitError) Error() string {
	return fmt.Sprintf("rsync has ended with code %d: %s", e.code, e.words)
}

func hasCode(err error, code int) bool {
	exit, ok := errors.AsType[exitError](err)
	return ok && exit.code == code
}

func isTolerable(err error, isLive bool) bool {
	return err == nil || isLive && (hasCode(err, somePassedOver) || hasCode(err, someVanished))
}

// ErrCutOff means that an end has not said how it ended, so its pod or its connection is gone.
var ErrCutOff error = errs.Unavailable.Errorf("the copy was cut off")

// run is one rsync. The sender gets a list for a flag, and the receiver the files that it must not take for unchanged.
func (p *Pair) run(ctx context.Context, listFlag string, list, suspects []byte, flags []string) error {
	forthOut, forthIn := io.Pipe()
	backOut, backIn := io.Pipe()
	var sendErr, receiveErr error
	var both sync.WaitGroup
	both.Go(func() {
		args := slices.Concat([]string{listFlag}, keeping, flags)
		sendErr = runEnd(ctx, p.From, sendScript, list, args, backOut, counter{forthIn, p.Sent})
		_, _ = forthIn.Close(), backOut.Close()
	})
	both.Go(func() {
		receiveErr = runEnd(ctx, p.To, receiveScript, suspects, nil, forthOut, backIn)
		_, _ = backIn.Close(), forthOut.Close()
	})
	both.Wait()
	// An end that was cut off is the cause of whatever the other says.
	for _, err := range []error{sendErr, receiveErr} {
		if err != nil && !errors.As(err, new(exitError)) {
			return err
		}
	}
	sender, _ := errors.AsType[exitError](sendErr)
	receiver, _ := errors.AsType[exitError](receiveErr)
	if sendErr == nil && receiveErr == nil {
		return nil
	}
	if sendErr == nil || isTolerable(sendErr, true) && !isTolerable(receiveErr, true) {
		sender.code = receiver.code
	}
	// To the sender, a full disk is only a broken pipe.
	return exitError{sender.code, strings.TrimSpace(receiver.words + " " + sender.words)}
}

var endedLine = regexp.MustCompile(`(?s)\Aended (\d+)\n(.*)`)

func runEnd(
	ctx context.Context, shell Shell, script string, list []byte, args []string, in io.Reader, out io.Writer,
) error {
	var said text.Head
	args = append([]string{strconv.Itoa(len(list))}, args...)
	err := shell(ctx, commonScript+script, args, io.MultiReader(bytes.NewReader(list), in), out, &said)
	match := endedLine.FindSubmatch(said)
	if match == nil {
		return errors.Join(ErrCutOff, err)
	}
	if code, _ := strconv.Atoi(string(match[1])); code != 0 {
		return exitError{code, text.Line(string(match[2]))}
	}
	return nil
}

// counter goes on taking bytes once its reader has ended, so that the sender gets to say how it has ended too.
type counter struct {
	to    io.Writer
	count *atomic.Int64
}

func (c counter) Write(p []byte) (int, error) {
	n, _ := c.to.Write(p)
	c.count.Add(int64(n))
	return len(p), nil
}

func joinNames(names []string) (list []byte) {
	for _, name := range names {
		list = append(append(list, name...), 0)
	}
	return list
}

var wildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// patternFor matches one name, which starts with "./". To rsync, a backslash is special only beside a wildcard.
func patternFor(name string) string {
	if strings.ContainsAny(name, "*?[") {
		name = wildcards.Replace(name)
	}
	return name[1:]
}
