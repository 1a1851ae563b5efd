package apps

import (
	"strings"
	"testing"
	"time"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestACommandGetsAShellOnlyIfItNeedsOne(t *testing.T) {
	expect.Equal(t, "plain words", Words("bin/shop  --port=80"), []string{"bin/shop", "--port=80"})
	for _, command := range []string{"shop -p $PORT", "A=b shop", "a && b", "cd api", `echo "a b"`, "ls *"} {
		expect.Equal(t, command, Words(command), []string{"/bin/sh", "-c", command})
	}
}

func TestAnAppsOwnProcessesComeBeforeItsProcfiles(t *testing.T) {
	spec := Spec{
		Source: ImageChart, Image: &store.KeptImage{Procfile: map[string]string{"worker": "a", "release": "b"}},
	}
	expect.Equal(t, "with no web", spec.Processes(), []store.Process{{Name: "worker", Replicas: 1}})

	spec.Values = map[string]any{"replicas": 2, "processes": map[string]any{
		"web": map[string]any{"command": "c"}, "worker": map[string]any{"command": "d", "replicas": 0},
	}}
	expect.Equal(t, "the processes", spec.Processes(), []store.Process{{Name: "web", Replicas: 2}, {Name: "worker"}})
	expect.Equal(t, "the commands", spec.Commands(), map[string]string{"web": "c", "worker": "d", "release": "b"})
}

func TestEveryBranchGivesAPreviewANameOfItsApp(t *testing.T) {
	long := strings.Repeat("long-", 20)
	seen := map[string]bool{}
	for _, branch := range []string{"feature", "Fix/Colours", "123", "xn", "ü", "a--b", long + "1", long + "2"} {
		name, err := PreviewName("shop", branch)
		expect.Must(t, err)
		if CheckAppName(name) != nil || OwnerOf(name) != "shop" || seen[name] || strings.HasPrefix(name, "xn--") {
			t.Errorf("%q gives %q", branch, name)
		}
		seen[name] = true
	}
	_, err := PreviewName(strings.Repeat("a", maxName-3), "feature")
	expect.Refused(t, err, errs.Limit, "too long for a preview")
}

func TestAScheduleIsReadInItsZone(t *testing.T) {
	noon := time.Date(2026, 7, 1, 12, 0, 0, 0, time.UTC)
	next, err := Cron{Schedule: "0 3 * * *", Timezone: "Europe/Berlin"}.Next(noon)
	expect.Must(t, err)
	expect.Equal(t, "the next run", next, noon.Add(13*time.Hour))
	for reason, cron := range map[string]Cron{
		"there is no time zone":  {Schedule: "@daily", Timezone: "Local"},
		"has a time zone in it":  {Schedule: "TZ=UTC 0 3 * * *"},
		"is not a schedule":      {Schedule: "0 3 * *"},
		"a day that never comes": {Schedule: "0 0 30 2 *"},
	} {
		_, err := cron.Next(noon)
		expect.Refused(t, err, errs.Invalid, reason)
	}
}

func TestALinksURLCannotLeadToAnothersDatabaseOrIntoAScript(t *testing.T) {
	link, first := Link{Scheme: "mysql", Port: 3306}, NewLogin("my-shop", DatabaseName("my-shop"), "")
	got, err := ParseLogin("my-shop", "db", link.URL("db", first))
	expect.Must(t, err)
	expect.Equal(t, "the login", got, first)
	expect.Equal(t, "the next user", NewLogin("my-shop", first.Database, first.User).User, "dodo_my_shop___b")

	for _, login := range []Login{
		{DatabaseName("blog"), first.User, first.Password}, {first.Database, "root", first.Password},
		{first.Database, first.User, "password'; DROP"},
	} {
		_, err := ParseLogin("my-shop", "db", link.URL("db", login))
		expect.Refused(t, err, errs.Invalid, "is not a URL that dodo has made")
	}
}
