package setup

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// account is the service's user. With none, files stay with whoever made them.
type account struct{ uid, gid int }

// user is a line of /etc/passwd.
type user struct {
	account
	home string
}

func (m machine) passwdEntry(name string) *user {
	passwd, _ := os.ReadFile(m.path("/etc/passwd")) // then there is no such user
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[0] == name {
			uid, uidErr := strconv.Atoi(fields[2])
			gid, gidErr := strconv.Atoi(fields[3])
			if uidErr == nil && gidErr == nil {
				return &user{account{uid, gid}, fields[5]}
			}
		}
	}
	return nil
}

func (m machine) findServiceUser() *account {
	if entry := m.passwdEntry("dodo"); entry != nil {
		return &entry.account
	}
	return nil
}

// ensureServiceUser makes the user dodo, unless the package has.
func (m machine) ensureServiceUser() (*account, error) {
	found := m.findServiceUser()
	if found != nil || m.filesOnly() {
		return found, nil
	}
	err := RunProgram("useradd", "--system", "--user-group", "--no-create-home",
		"--home-dir", DataPath, "--shell", "/usr/sbin/nologin", "dodo")
	if err != nil {
		return nil, err
	}
	return m.findServiceUser(), nil
}

// chown gives files, and folders with all in them, to the account.
func (a *account) chown(paths ...string) error {
	if a == nil {
		return nil
	}
	for _, path := range paths {
		if err := os.Chown(path, a.uid, a.gid); err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil || !info.IsDir() {
			continue
		}
		if err := a.chownContents(path); err != nil {
			return err
		}
	}
	return nil
}

// chownContents follows no link out of the folder, as the service can write there.
func (a *account) chownContents(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	err = fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return root.Lchown(name, a.uid, a.gid)
	})
	return errors.Join(err, root.Close())
}
