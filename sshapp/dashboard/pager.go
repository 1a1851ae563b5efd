package dashboard

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"dodo/sshapp/cmdline"
	"dodo/sshapp/term"
	"dodo/store/util/text"
)

// pagerLines is as many as a pager keeps of a log that goes on.
const pagerLines = 2000

// pager shows what a command prints, as it comes.
type pager struct {
	*dashboard
	title string
	words []string
	stop  func()
	lines []string
	err   error
	// first is the first line on the screen. With atEnd, it follows the last.
	first, room int
	atEnd       bool
}

func (d *dashboard) openPager(title string, atEnd bool, words ...string) {
	ctx, stop := context.WithCancel(d.call.Ctx)
	p := &pager{dashboard: d, title: title, words: words, stop: stop, atEnd: atEnd}
	d.open(p)
	call := d.session.NewCall(ctx, d.call.Redirected(p, p))
	d.background(func() {
		err := d.session.Run(call, cmdline.Join(words))
		if ctx.Err() == nil {
			d.post(func() { p.err = err })
		}
	})
}

// Write takes whole lines, as commands print nothing less.
func (p *pager) Write(b []byte) (int, error) {
	lines := term.PlainLines(text.Shorten(string(b), 32<<10))
	p.post(func() {
		p.lines = append(p.lines, lines...)
		p.lines = p.lines[max(len(p.lines)-pagerLines, 0):]
	})
	return len(b), nil
}

func (p *pager) update(_ tea.Msg, key string) {
	steps := map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1,
		"pgup": -p.room, "pgdown": p.room, "space": p.room, "home": -p.first,
	}
	switch step, scrolls := steps[key]; {
	case scrolls:
		p.first, p.atEnd = max(p.first+step, 0), false
	case key == "end":
		p.atEnd = true
	case key == "esc" || key == "q":
		p.stop()
		p.back()
	}
}

func (p *pager) draw(width, height int) screen {
	source := p.lines
	if p.atEnd {
		source = source[max(len(source)-height, 0):]
	}
	lines := append(term.Wrap(source, width), p.errorLines(p.err, width)...)
	last := max(len(lines)-height, 0)
	shown := lines[min(p.first, last):]
	if p.atEnd {
		shown, p.first = lines[last:], last+len(p.lines)-len(source)
	} else if height < p.height {
		p.first = min(p.first, last)
	}
	p.room = height
	keys := []string{"↑↓", "scroll", "end", "follow", "esc", "back"}
	return screen{title: p.title, body: shown, command: p.words, keys: keys}
}
