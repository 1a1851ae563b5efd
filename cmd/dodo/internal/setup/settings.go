package setup

import (
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const settingsHeader = "# Each flag of `dodo serve` is a variable here. After a change: systemctl restart dodo"

// settings are the lines of the service's environment file. Its methods take names without DODO_.
type settings struct{ lines []string }

func readSettings(path string) (*settings, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &settings{[]string{settingsHeader}}, nil
	}
	if err != nil {
		return nil, err
	}
	source, err := text.Decode(data)
	if err != nil {
		return nil, errs.Invalid.Errorf("%s: %w", path, err)
	}
	return &settings{strings.Split(strings.TrimSuffix(source, "\n"), "\n")}, nil
}

func parseSetting(line string) (name, value string) {
	name, value, _ = strings.Cut(line, "=")
	return strings.TrimSpace(name), strings.Trim(strings.TrimSpace(value), `"'`)
}

// find returns the last line that sets a name, as that one counts, or -1.
func (s *settings) find(name string) int {
	for i, line := range slices.Backward(s.lines) {
		if found, _ := parseSetting(line); found == "DODO_"+name {
			return i
		}
	}
	return -1
}

func (s *settings) has(name string) bool { return s.find(name) >= 0 }

func (s *settings) get(name string) (value string) {
	if i := s.find(name); i >= 0 {
		_, value = parseSetting(s.lines[i])
	}
	return value
}

func (s *settings) set(name, value string) {
	line := "DODO_" + name + "=" + value
	if !s.has(name) {
		s.lines = append(s.lines, line)
	} else if s.get(name) != value {
		s.lines[s.find(name)] = line
	}
}

// suggest sets a name that the operator has not, even to nothing.
func (s *settings) suggest(name, value string) {
	if !s.has(name) {
		s.set(name, value)
	}
}

// forgetAddress drops the listeners on an address that the machine has given up.
func (s *settings) forgetAddress(ip netip.Addr) {
	s.lines = slices.DeleteFunc(s.lines, func(line string) bool {
		name, value := parseSetting(line)
		addr, _ := netip.ParseAddrPort(strings.TrimPrefix(value, "https://"))
		chosen := name == "DODO_DNS_LISTEN" || name == "DODO_HTTP_LISTEN" || name == "DODO_ADVERTISE_URL"
		return chosen && addr.Addr() == ip
	})
}

func (s *settings) write(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// systemd reads it as root, and an operator's line may hold a password.
	return store.WriteFile(path, []byte(strings.Join(s.lines, "\n")+"\n"), 0o600)
}
