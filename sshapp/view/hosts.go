package view

import (
	"strings"

	"dodo/provision/hosts"
	"dodo/sshapp/term"
	"dodo/store/util/text"
)

// Records sets lines of DNS apart, so that they can be copied.
func Records(lines []string) string { return "  " + strings.Join(lines, "\n  ") }

// PrintHosts says what each of some host names waits for, if anything.
func PrintHosts(console *term.Console, list []hosts.Status) {
	var starting []string
	for _, host := range list {
		if host.Warning != "" {
			console.Printf("warning: %s: %s", host.Name, host.Warning)
		}
		switch host.State {
		case hosts.Unproved:
			printUnproved(console, host)
		case hosts.Failing:
			console.Printf("%s: %s", host.Name, host.Problem)
		case hosts.Starting:
			starting = append(starting, host.Name)
		}
	}
	if len(starting) == 0 {
		return
	}
	names := strings.Join(starting, " and ")
	if len(starting) > 2 {
		names = text.Count(len(starting), "name")
	}
	console.Printf("dodo is getting %s ready. Follow that with: ssh dodo host list %s", names, list[0].Env)
}

func printUnproved(console *term.Console, host hosts.Status) {
	if len(host.Records) == 0 {
		console.Printf("%s", host.Problem)
		return
	}
	console.Printf("\n%s goes live by itself once its DNS host has:\n\n%s\n", host.Name, Records(host.Records))
	if len(host.OtherRecords) > 0 {
		console.Printf("If it can have no CNAME, or is behind a proxy, enter these instead:\n\n%s\n",
			Records(host.OtherRecords))
	}
	if host.Problem != "" {
		console.Printf("So far: %s", host.Problem)
	}
}
