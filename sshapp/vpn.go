package sshapp

import (
	"cmp"
	"io"
	"strings"

	"github.com/skip2/go-qrcode"
	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store/util/text"
)

func (s *session) vpnCommands() *cobra.Command {
	return noun("vpn", "Connect devices to an environment's private network, with WireGuard", s.vpnAdd(), s.vpnList(), s.vpnRemove())
}

func (s *session) vpnAdd() *cobra.Command {
	var req provision.NewDevice
	cmd := verb("add ENV DEVICE", `Add a device, and print its WireGuard configuration
With ssh -t there is a QR code too, for a phone. dodo does not keep the private key.`,
		"vpn add home laptop > home.conf\nvpn add home phone --member ana", func(args []string) error {
			if req.Name = args[1]; req.PublicKey == "-" {
				file, err := s.input("a WireGuard public key", maxKeyFile)
				if err != nil {
					return err
				}
				key, _ := text.Decode(file) // what is no text is no key
				req.PublicKey = cmp.Or(strings.TrimSpace(key), "none")
			}
			device, err := s.actor.AddDevice(args[0], req)
			return s.result(device, err, func() {
				if s.printf("%s", strings.TrimSpace(device.Config)); s.terminal != nil && req.PublicKey == "" {
					s.showQR(device.Config)
				}
				// These are comments, so that the file works even if they are sent there too.
				if s.notef("# %s belongs to %s. The other devices reach it as %s.", device.Name, device.Member, device.Host); device.Warning != "" {
					s.notef("# Note: %s.", device.Warning)
				}
			})
		})
	cmd.Flags().StringVar(&req.PublicKey, "public-key", "", "the device's own `key`, or - to read it from standard input")
	annotate(cmd.Flags(), "public-key", unaudited)
	cmd.Flags().StringVar(&req.Member, "member", "", "add it for this `member` (admins only)")
	return cmd
}

// showQR sets both colours, as a scanner needs dark on light whatever the terminal's are.
func (s *session) showQR(content string) {
	code, err := qrcode.New(content, qrcode.Low)
	if err != nil {
		return // a configuration is far too short for that
	}
	drawn := "\n"
	for line := range strings.Lines(code.ToSmallString(false)) {
		drawn += "\x1b[97;40m" + strings.TrimSuffix(line, "\n") + "\x1b[0m\n"
	}
	_, _ = io.WriteString(s.errOut, drawn)
}

func (s *session) vpnList() *cobra.Command {
	return verb("list ENV", "List the devices, with their last handshake", "vpn list home", func(args []string) error {
		list, err := s.actor.Devices(args[0])
		return columns[provision.Device]{
			header: "NAME MEMBER ADDRESS HOST LAST-HANDSHAKE",
			row: func(d provision.Device) []string {
				return []string{d.Name, d.Member, d.Address, d.Host, cmp.Or(text.When(d.Handshake), "never")}
			},
			empty: "No devices yet. Add one with: ssh -t dodo vpn add " + args[0] + " phone",
		}.list(s, list, err)
	})
}

func (s *session) vpnRemove() *cobra.Command {
	return verb("remove ENV DEVICE", "Remove a device, which cuts it off at once", "vpn remove home laptop", func(args []string) error {
		device, err := s.actor.RemoveDevice(args[0], args[1])
		return s.result(device, err, func() { s.printf("Device %s is removed.", device.Name) })
	})
}
