package e2e

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/go-rod/rod/lib/utils"
	"github.com/pquerna/otp/totp"
	"github.com/rogpeppe/go-internal/testscript"
)

// browser is a script's Chromium. Each person has a tab, with cookies of their own.
type browser struct {
	*rod.Browser
	tabs map[string]*rod.Page

	mu         sync.Mutex
	violations []string
}

func startBrowser(ts *testscript.TestScript) *browser {
	path, err := exec.LookPath("chromium")
	ts.Check(err)
	// The scripts check certificates with curl, which can be told of one CA alone.
	launch := launcher.New().
		Bin(path).
		Leakless(false).
		NoSandbox(os.Geteuid() == 0).
		UserDataDir(ts.MkAbs("chromium")).
		Set("ignore-certificate-errors").
		Set("disable-gpu").
		Set("hide-scrollbars").
		Set("disable-quic").
		Set("disable-component-update").
		Set("no-proxy-server").
		Set("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	// Chromium caches nothing from a site whose certificate it only overlooks, so a script may name one to trust.
	if exists(ts.MkAbs("site.pem")) {
		block, _ := pem.Decode([]byte(ts.ReadFile("site.pem")))
		cert, err := x509.ParseCertificate(block.Bytes)
		ts.Check(err)
		ts.Check(launch.IgnoreCerts([]crypto.PublicKey{cert.PublicKey}))
	}
	control, err := launch.Launch()
	ts.Check(err)
	b := &browser{Browser: rod.New().ControlURL(control), tabs: map[string]*rod.Page{}}
	ts.Check(b.Connect())
	ts.Defer(func() {
		_ = b.Close()
		launch.Cleanup()
	})
	return b
}

func (b *browser) tab(person string) *rod.Page {
	if b.tabs[person] == nil {
		b.tabs[person] = b.MustIncognito().MustPage()
		go b.tabs[person].EachEvent(func(e *proto.LogEntryAdded) {
			b.mu.Lock()
			defer b.mu.Unlock()
			if strings.Contains(e.Entry.Text, "Content Security Policy") {
				b.violations = append(b.violations, e.Entry.Text)
			}
		})()
	}
	return b.tabs[person].Timeout(waitTimeout)
}

// pageText returns the address and text of a person's page, or nothing until that has loaded.
func (b *browser) pageText(person string) string {
	const read = `() => document.readyState == "complete" ? location.href + "\n" + document.body.innerText : ""`
	result, err := b.tab(person).Eval(read)
	if err != nil {
		return ""
	}
	return result.Value.Str()
}

// browse is the command `browser PERSON VERB`:
//
//	open URL | fill FIELD TEXT | choose FIELD VALUE | tick VALUE | click TEXT | back
//	paste FIELD FILE
//	press TEXT    click what leads to no other page
//	tab TEXT      press Tab until that has the focus, and then Enter
//	authenticator give the tab a passkey device that is always unlocked
//	totp FIELD KEY STEP  fill in the code of an authenticator app, that many periods from now
//	block URL...  have the requests fail that match, and no others
//	phone         make the window as small as one
//	onscreen TEXT check that it shows without scrolling
//	twice TEXT    click it twice on a slow line
//	type TEXT...  type each text into whatever has the focus, with Tab between and Enter after
//	see PATTERN   wait until the address and text of the page match
//	look NAME     check that the page fits a phone; with $DODO_SCREENSHOTS, save it there
func browse(ts *testscript.TestScript, _ bool, args []string) {
	state := stateOf(ts)
	if state.browser == nil {
		state.browser = startBrowser(ts)
	}
	b, person, verb, rest := state.browser, args[0], args[1], args[2:]
	if verb == "paste" {
		verb, rest = "fill", []string{rest[0], ts.ReadFile(rest[1])}
	}
	if verb == "see" {
		pattern, text := regexp.MustCompile("(?m)"+rest[0]), ""
		await(ts, func() (string, bool) {
			text = b.pageText(person)
			return text, pattern.MatchString(text)
		})
		_, _ = fmt.Fprintln(ts.Stdout(), text)
	} else {
		err := rod.Try(func() { act(b.tab(person), verb, rest) })
		if err != nil {
			ts.Fatalf("%.200s\n%s", err, b.pageText(person))
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.violations) > 0 {
		ts.Fatalf("%s", strings.Join(b.violations, "\n"))
	}
}

func act(page *rod.Page, verb string, args []string) {
	switch verb {
	case "open":
		page.MustNavigate(args[0]).MustWaitLoad()
	case "fill":
		field := page.MustElement(fmt.Sprintf(":is(input, textarea)[name=%q]:not([hidden])", args[0]))
		field.MustSelectAllText().MustInput(args[1])
	case "choose":
		page.MustElement(fmt.Sprintf("select[name=%q]", args[0])).MustEval(`function (v) { this.value = v }`, args[1])
	case "tick":
		page.MustElement(fmt.Sprintf("input[value=%q]", args[0])).MustEval(`function () { this.click() }`)
	case "click":
		click(page, args[0], false)
	case "press":
		page.MustWait(clickScript, args[0], false)
	case "tab":
		tabTo(page, args[0])
	case "authenticator":
		addAuthenticator(page)
	case "totp":
		periods, err := strconv.Atoi(args[2])
		utils.E(err)
		code, err := totp.GenerateCode(args[1], time.Now().Add(time.Duration(periods)*30*time.Second))
		utils.E(err)
		act(page, "fill", []string{args[0], code})
	case "onscreen":
		page.MustWait(`(text) => [...document.querySelectorAll("p")].some(e => {
			const box = e.getBoundingClientRect();
			return e.innerText.includes(text) && box.top >= 0 && box.bottom <= innerHeight;
		})`, args[0])
	case "block":
		utils.E(proto.NetworkEnable{}.Call(page))
		page.MustSetBlockedURLs(args...)
	case "phone":
		page.MustSetViewport(360, 640, 1, false)
	case "twice":
		slow := proto.NetworkEmulateNetworkConditions{Latency: 500, DownloadThroughput: -1, UploadThroughput: -1}
		defer page.EnableDomain(proto.NetworkEnable{})()
		utils.E(slow.Call(page))
		click(page, args[0], true)
		slow.Latency = 0
		utils.E(slow.Call(page))
	case "back":
		loaded := page.MustWaitLoad().WaitEvent(&proto.PageFrameNavigated{})
		page.MustEval(`() => history.back()`)
		loaded()
	case "type":
		page.MustWait(`() => document.activeElement.tagName == "INPUT"`)
		for i, text := range args {
			if i > 0 {
				page.Keyboard.MustType(input.Tab)
			}
			page.MustInsertText(text)
		}
		loaded := page.WaitEvent(&proto.PageFrameNavigated{})
		page.Keyboard.MustType(input.Enter)
		loaded()
	case "look":
		look(page.MustWaitLoad(), args[0])
	default:
		panic("unknown verb " + verb)
	}
}

// clickScript finds and clicks at once, as a live part may be replaced in between.
const clickScript = `(text, twice) => {
	const found = [...document.querySelectorAll("a, button, summary")]
		.findLast(e => (e.ariaLabel ?? e.innerText).trim() == text);
	found?.click();
	if (found && twice) setTimeout(() => found.click(), 200);
	return !!found;
}`

func click(page *rod.Page, text string, twice bool) {
	loaded := page.WaitEvent(&proto.PageFrameNavigated{})
	page.MustWaitLoad().MustWait(clickScript, text, twice)
	loaded()
}

func tabTo(page *rod.Page, text string) {
	const hasFocus = `(text) => (document.activeElement.ariaLabel ?? document.activeElement.innerText).trim() == text`
	page.MustWaitLoad()
	for !page.MustEval(hasFocus, text).Bool() {
		page.Keyboard.MustType(input.Tab)
	}
	loaded := page.WaitEvent(&proto.PageFrameNavigated{})
	page.Keyboard.MustType(input.Enter)
	loaded()
}

func addAuthenticator(page *rod.Page) {
	utils.E(proto.WebAuthnEnable{}.Call(page))
	utils.E(proto.WebAuthnAddVirtualAuthenticator{Options: &proto.WebAuthnVirtualAuthenticatorOptions{
		Protocol: proto.WebAuthnAuthenticatorProtocolCtap2, Transport: proto.WebAuthnAuthenticatorTransportInternal,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}}.Call(page))
}

func look(page *rod.Page, name string) {
	dir := os.Getenv("DODO_SCREENSHOTS")
	for _, screen := range []struct {
		scheme string
		width  int
	}{{"dark", 360}, {"light", 1100}} {
		page.MustSetViewport(screen.width, 700, 1, false)
		features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}
		_ = proto.EmulationSetEmulatedMedia{Features: features}.Call(page)
		if page.MustEval(`() => document.documentElement.scrollWidth > innerWidth`).Bool() {
			panic(fmt.Sprintf("%s is wider than %d pixels", name, screen.width))
		}
		if dir != "" {
			page.MustScreenshotFullPage(filepath.Join(dir, name+"-"+screen.scheme+".png"))
		}
	}
}
