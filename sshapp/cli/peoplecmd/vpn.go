package peoplecmd

import (
	"cmp"
	"io"
	"strings"

	"github.com/skip2/go-qrcode"
	"github.com/spf13/cobra"

	"dodo/provision/privatenet"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/text"
)

// VPN is the noun vpn.
func VPN(c *command.Call) *cobra.Command {
	return command.Noun("vpn", "Connect devices to an environment's private network, with WireGuard",
		vpnAdd(c), vpnList(c), vpnRemove(c))
}

func vpnAdd(c *command.Call) *cobra.Command {
	var req privatenet.NewDevice
	cmd := command.New(command.Verb{
		Use: "add ENV DEVICE",
		About: `Add a device, and print its WireGuard configuration
With ssh -t there is a QR code too, for a phone. dodo does not keep the private key.`,
		Example: "vpn add home laptop > home.conf\nvpn add home phone --member ana",
		ForFile: true,
		Run: func(args []string) error {
			req.Name = args[1]
			if req.PublicKey == "-" {
				file, err := c.ReadText("a WireGuard public key", maxKeyFile)
				if err != nil {
					return err
				}
				key, _ := text.Decode(file) // what is no text is no key
				req.PublicKey = cmp.Or(strings.TrimSpace(key), "none")
			}
			device, err := c.Services.Network.AddDevice(c.Actor, args[0], req)
			if err != nil {
				return err
			}
			c.Result(device, func() {
				c.Printf("%s", strings.TrimSpace(device.Config))
				if c.Terminal != nil && req.PublicKey == "" {
					drawQR(c.Err, device.Config)
				}
				// These are comments, so that the file works even if they are sent there too.
				c.Notef("# %s belongs to %s. The other devices reach it as %s.",
					device.Name, device.Member, device.Host)
				if device.Warning != "" {
					c.Notef("# Note: %s.", device.Warning)
				}
			})
			return nil
		},
	})
	cmd.Flags().StringVar(&req.PublicKey, "public-key", "",
		"the device's own `key`, or - to read it from standard input")
	command.KeepFromAudit(cmd.Flags(), "public-key")
	cmd.Flags().StringVar(&req.Member, "member", "", "add it for this `member` (admins only)")
	return cmd
}

// drawQR sets both colours, as a scanner needs dark on light whatever the terminal's are.
func drawQR(w io.Writer, content string) {
	code, err := qrcode.New(content, qrcode.Low)
	if err != nil {
		return // a configuration is far too short for that
	}
	drawn := "\n"
	for line := range strings.Lines(code.ToSmallString(false)) {
		drawn += "\x1b[97;40m" + strings.TrimSuffix(line, "\n") + "\x1b[0m\n"
	}
	_, _ = io.WriteString(w, drawn)
}

func vpnList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list ENV",
		About:   "List the devices, with their last handshake",
		Example: "vpn list home",
		Run: func(args []string) error {
			list, err := c.Services.Network.Devices(c.Actor, args[0])
			if err != nil {
				return err
			}
			term.Columns[privatenet.Device]{
				Header: "NAME MEMBER ADDRESS HOST LAST-HANDSHAKE",
				Row: func(d privatenet.Device) []string {
					return []string{d.Name, d.Member, d.Address, d.Host, cmp.Or(text.When(d.Handshake), "never")}
				},
				Empty: "No devices yet. Add one with: ssh -t dodo vpn add " + args[0] + " phone",
			}.Result(c.Console, list)
			return nil
		},
	})
}

func vpnRemove(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "remove ENV DEVICE",
		About:   "Remove a device, which cuts it off at once",
		Example: "vpn remove home laptop",
		Run: func(args []string) error {
			device, err := c.Services.Network.RemoveDevice(c.Actor, args[0], args[1])
			if err != nil {
				return err
			}
			c.Resultf(device, "Device %s is removed.", device.Name)
			return nil
		},
	})
}
