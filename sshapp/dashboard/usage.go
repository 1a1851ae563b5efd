package dashboard

import (
	"context"
	"strings"
	"time"

	"dodo/provision/background"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
)

// usagePeriod is how often a kubelet renews its figures.
const usagePeriod = 10 * time.Second

// followUsage keeps an environment's figures current, until ctx ends.
func (h *homePage) followUsage(ctx context.Context, env string) {
	for {
		list, _ := h.call.Services.Usage.Top(ctx, h.call.Actor, env, false) // the list tells if it is gone
		h.post(func() {
			if ctx.Err() == nil && len(list) == 1 {
				h.usage = list[0]
			}
		})
		if !background.Sleep(ctx, usagePeriod) {
			return
		}
	}
}

// usageLine says what the chosen app uses, if it uses anything.
func (h *homePage) usageLine() string {
	var parts []string
	for _, app := range h.usage.Apps {
		if app.Name != h.app() || app.Pods == 0 && app.DiskSize == 0 {
			continue
		}
		for i, cell := range view.Usage(app.Figures) {
			if cell != "" {
				parts = append(parts, strings.ToLower(strings.Fields(view.UsageHeader)[i])+" "+cell)
			}
		}
		return h.style.Paint(term.Dim, app.Name+": "+strings.Join(parts, ", "))
	}
	return ""
}
