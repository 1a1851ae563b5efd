package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// CodeFolder holds the apps' source code, in the data folder.
const CodeFolder = "code"

const (
	branchPrefix = "refs/heads/"
	// wantedPrefix starts the refs that keep the commit last pushed to each branch, deployed or not. No client sees
	// them.
	wantedPrefix = "refs/dodo/wanted/"
)

// codeConfig leaves branches to dodo, and lets in the flawed commits that old projects have. None of those is a danger.
const codeConfig = `[core]
	repositoryformatversion = 0
	bare = true
[transfer]
	hideRefs = refs/dodo
[receive]
	procReceiveRefs = refs/heads
	denyDeleteCurrent = ignore
[receive "fsck"]
	zeroPaddedFilemode = ignore
	badTimezone = ignore
	badEmail = ignore
	missingEmail = ignore
	missingSpaceBeforeDate = ignore
	missingSpaceBeforeEmail = ignore
`

// codeAttributes give a build the files that a clone has, where git archive would leave some out.
const codeAttributes = "* -export-ignore -export-subst\n"

// Code is the repository of one app's source code, which need not exist yet.
type Code struct{ repo *Repo }

func (rs *Repos) codeDir(envID string) string {
	return filepath.Join(filepath.Dir(rs.dir), CodeFolder, envID)
}

// Code returns the repository of an app, by a name that the caller has validated.
func (rs *Repos) Code(envID, app string) Code {
	return Code{rs.at(filepath.Join(rs.codeDir(envID), app+".git"), codeLimits)}
}

// AppsWithCode lists the apps of an environment that have a repository.
func (rs *Repos) AppsWithCode(envID string) (apps []string) {
	entries, _ := os.ReadDir(rs.codeDir(envID)) // most environments have none
	for _, entry := range entries {
		apps = append(apps, strings.TrimSuffix(entry.Name(), ".git"))
	}
	return apps
}

// CodeSize is how many bytes the code of an environment's apps takes.
func (rs *Repos) CodeSize(envID string) int64 { return store.FolderSize(rs.codeDir(envID)) }

// RemoveCode deletes the code of all of an environment's apps.
func (rs *Repos) RemoveCode(envID string) error {
	for _, app := range rs.AppsWithCode(envID) {
		if err := rs.Code(envID, app).Remove(); err != nil {
			return err
		}
	}
	return os.RemoveAll(rs.codeDir(envID))
}

// Init makes the repository, or gives it what a backup or a crash has left out.
func (c Code) Init(ctx context.Context) error {
	r := c.repo
	unlock, err := r.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for _, folder := range []string{"objects/pack", "refs/heads", "info"} {
		if err := store.MakeFolder(r.path(folder)); err != nil {
			return err
		}
	}
	for name, content := range map[string]string{"config": codeConfig, "info/attributes": codeAttributes} {
		if now, _ := os.ReadFile(r.path(name)); string(now) == content {
			continue
		}
		if err := store.WriteFile(r.path(name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	if r.receiving.TryLock() {
		defer r.receiving.Unlock()
		for _, leftover := range r.leftovers() {
			if err := leftover.repair(); err != nil {
				return err
			}
		}
	}
	if r.isMissing("HEAD") {
		return r.writeHEAD()
	}
	return nil
}

// Remove deletes the repository. Its transfers end with ErrRemoved.
func (c Code) Remove() error { return c.repo.Remove() }

// RemoveIfUnused deletes a repository that has no commit and no push under way, as after a first push that was refused.
func (c Code) RemoveIfUnused(ctx context.Context) error {
	if !c.repo.receiving.TryLock() {
		return nil
	}
	defer c.repo.receiving.Unlock()
	if refs, err := c.repo.output(ctx, nil, "for-each-ref", "--count=1"); err != nil || len(refs) > 0 {
		return nil
	}
	return c.Remove()
}

// UploadPack serves a clone or fetch.
func (c Code) UploadPack(ctx context.Context, client Client) error {
	return c.repo.UploadPack(ctx, client)
}

// MoveBranches deals with the branches of a push that has been stored. It returns why each that it has not moved is
// refused, by its ref.
type MoveBranches func(*Push) map[string]error

// ReceivePack serves a push, of which git itself moves all refs but the branches.
func (c Code) ReceivePack(ctx context.Context, client Client, check func(*Push) error, move MoveBranches) error {
	return c.repo.receive(ctx, client, checkOnly(check), move)
}

type checkOnly func(*Push) error

func (check checkOnly) Check(push *Push) error { return check(push) }
func (checkOnly) Received(*Push)               {}

// Branch returns the name of the branch that a ref is, if it is one.
func (u RefUpdate) Branch() (string, bool) { return strings.CutPrefix(u.Name, branchPrefix) }

// reportBranches has the hook tell git how each branch has fared, as githooks(5) describes it.
func reportBranches(hook io.Writer, push *Push, refusals map[string]error) {
	for _, ref := range push.Refs {
		if _, isBranch := ref.Branch(); !isBranch {
			continue
		}
		packet := "ok " + ref.Name
		if err := refusals[ref.Name]; err != nil {
			packet = "ng " + ref.Name + " " + text.Shorten(text.Line(text.FirstLine(err.Error())), 200)
		}
		_, _ = fmt.Fprintf(hook, "<%04x%s\n", len(packet)+4, packet) // with no hook left, git has ended
	}
	_, _ = fmt.Fprintln(hook, "<0000")
}

// SetBranch moves a branch to a commit or, with none, deletes it.
func (c Code) SetBranch(ctx context.Context, branch, commit string) error {
	if commit == "" {
		return errors.Join(c.setRef(ctx, branchPrefix+branch, ""), c.setRef(ctx, wantedRef(branch), ""))
	}
	return c.setRef(ctx, branchPrefix+branch, commit)
}

// wantedRef has no folders, so that one branch's never stands in the way of another's.
func wantedRef(branch string) string { return wantedPrefix + url.PathEscape(branch) }

// SetWanted keeps the commit that was last pushed to a branch.
func (c Code) SetWanted(ctx context.Context, branch, commit string) error {
	return c.setRef(ctx, wantedRef(branch), commit)
}

// Wanted returns the commit that was last pushed to a branch, or nothing.
func (c Code) Wanted(branch string) string {
	for _, name := range []string{wantedRef(branch), branchPrefix + branch} {
		if ref, err := c.repo.storage().Reference(plumbing.ReferenceName(name)); err == nil {
			return ref.Hash().String()
		}
	}
	return ""
}

func (c Code) setRef(ctx context.Context, name, commit string) error {
	unlock, err := c.repo.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	_ = os.Remove(c.repo.path(name + ".lock")) // only dodo moves these refs, so a crash has left it
	args := []string{"update-ref", name, commit}
	if commit == "" {
		args = []string{"update-ref", "-d", name}
		c.repo.SuspectGarbage()
	}
	if _, err := c.repo.output(ctx, nil, args...); err != nil {
		return err
	}
	return c.repo.syncRefs([]RefUpdate{{Name: name, New: commit}})
}

// SetDefault chooses the branch that a clone checks out.
func (c Code) SetDefault(branch string) error {
	return store.WriteFile(c.repo.path("HEAD"), []byte("ref: "+branchPrefix+branch+"\n"), 0o600)
}

// CheckBranchName refuses what git does not take as one.
func CheckBranchName(branch string) error {
	if plumbing.NewBranchReferenceName(branch).Validate() != nil || len(branch) > maxBranchName {
		return errs.Invalid.Errorf("%q is not the name of a branch, of up to %d bytes",
			text.Shorten(branch, 60), maxBranchName)
	}
	return nil
}

// maxBranchName leaves room in a file's name for its slashes to be escaped.
const maxBranchName = 200

// Pack packs the repository, and deletes what no ref leads to, if that is due.
func (c Code) Pack(ctx context.Context) error {
	return c.repo.pack(ctx, func() (bool, error) { return true, nil })
}

// Check returns the damage that git finds in the repository.
func (c Code) Check(ctx context.Context) error { return c.repo.fsck(ctx) }

// Snapshot puts the repository into another data folder.
func (c Code) Snapshot(ctx context.Context, dataDir string) error {
	name, _ := filepath.Rel(filepath.Dir(c.repo.repos.dir), c.repo.dir) // it is in the data folder
	return c.repo.linkTo(ctx, &Repo{dir: filepath.Join(dataDir, name)}, "HEAD", "shallow")
}

// output runs git to its end, and returns what it has printed.
func (r *Repo) output(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	var complaint text.Head
	cmd := r.command(ctx, args...)
	cmd.Stdin, cmd.Stderr = stdin, &complaint
	out, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("git %s: %w: %s", args[0], err, text.FirstLine(string(complaint)))
	}
	return out, nil
}
