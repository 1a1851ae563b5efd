package pages

import (
	"slices"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/errs"
)

type membersView struct {
	Roster
	// Invitation and Group are what was typed into a form that was refused.
	Invitation Invitation
	Group      string
	// AppSessions are set once somebody has lost access, which has not ended them.
	AppSessions []auth.AppSession
}

var memberNotices = map[string]string{
	"removed":   "The member is removed, with their sessions and devices.",
	"groups":    "The groups are saved.",
	"left":      "The groups are saved.",
	"withdrawn": "The link no longer works.",
	"created":   "The group is made. Open a member to put them in it.",
	"deleted":   "The group is removed.",
	"rule":      "The rule for signing in is saved.",
}

func (v peoplePages) showMembers(data membersView, mistake error) {
	var err error
	data.Roster, err = v.do.People.List()
	if err != nil {
		v.refuse(err)
		return
	}
	done := v.r.URL.Query().Get("done")
	if done == "removed" || done == "left" {
		_ = v.store.View(func(tx *store.Tx) error { // the store was read a moment ago
			data.AppSessions = auth.AppSessions(tx, v.env)
			return nil
		})
	}
	p := v.page("Members", data)
	p.Notice = memberNotices[done]
	v.show("members", p, mistake)
}

func (v peoplePages) membersPage() { v.showMembers(membersView{}, nil) }

// typedName forgives the capital that a phone's keyboard begins with.
func (v peoplePages) typedName(field string) string {
	return strings.ToLower(strings.TrimSpace(v.r.PostFormValue(field)))
}

func (v peoplePages) invite() {
	form := Invitation{
		Name: v.typedName("name"), Email: strings.TrimSpace(v.r.PostFormValue("email")),
		Groups: v.r.PostForm["group"], IsNewPerson: v.r.PostFormValue("new") != "",
	}
	link, err := v.do.People.Invite(form)
	if err != nil {
		v.showMembers(membersView{Invitation: form}, err)
		return
	}
	v.show("invitation", v.page("The invitation is ready", link), nil)
}

type memberView struct {
	Member
	AllGroups []Group
}

func (v peoplePages) member() (memberView, error) {
	roster, err := v.do.People.List()
	if err != nil {
		return memberView{}, err
	}
	i := slices.IndexFunc(roster.Members, func(m Member) bool { return m.Name == v.r.PathValue("name") })
	if i < 0 {
		return memberView{}, errs.NotFound.Errorf("%s has no such member", v.env.Name)
	}
	return memberView{roster.Members[i], roster.Groups}, nil
}

func (v peoplePages) memberPage() {
	member, err := v.member()
	v.showOrRefuse("member", member.Name, member, err)
}

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(others, item) })
}

// setGroups changes only the ticks that the admin has changed, as another may have changed the rest meanwhile.
func (v peoplePages) setGroups() {
	was, now, done := v.r.PostForm["was"], v.r.PostForm["group"], "groups"
	leave := without(was, now)
	if len(leave) > 0 {
		done = "left"
	}
	v.done(v.do.People.SetGroups(v.r.PathValue("name"), without(now, was), leave), "/members?done="+done)
}

func (v peoplePages) resetMember() {
	link, err := v.do.People.Reset(v.r.PathValue("name"), v.r.PostFormValue("factors") != "")
	v.showOrRefuse("invitation", "The link is ready", link, err)
}

func (v peoplePages) askToRemoveMember() {
	member, err := v.member()
	if err != nil {
		v.refuse(err)
		return
	}
	text := "They are signed out at once, and their devices leave the private network. Their data in the apps stays."
	if member.User != "" {
		text += " They also have SSH access, with which they can sign in again until that is revoked."
	}
	v.ask("Remove "+member.Name+"?", question{text, "Remove " + member.Name, "/members/" + member.Name})
}

func (v peoplePages) removeMember() {
	v.done(v.do.People.Remove(v.r.PathValue("name")), "/members?done=removed")
}

func (v peoplePages) withdrawLink() {
	v.done(v.do.People.Withdraw(v.r.PathValue("id")), "/members?done=withdrawn")
}

func (v peoplePages) createGroup() {
	if err := v.do.People.CreateGroup(v.typedName("new-group")); err != nil {
		v.showMembers(membersView{Group: v.typedName("new-group")}, err)
		return
	}
	v.redirect("/members?done=created")
}

func (v peoplePages) askToRemoveGroup() {
	roster, err := v.do.People.List()
	if err != nil {
		v.refuse(err)
		return
	}
	name := v.r.PathValue("name")
	if !slices.ContainsFunc(roster.Groups, func(g Group) bool { return g.Name == name }) {
		v.notFound()
		return
	}
	v.ask("Remove the group "+name+"?", question{"Its members keep their accounts.", "Remove the group", "/members"})
}

func (v peoplePages) removeGroup() {
	v.done(v.do.People.RemoveGroup(v.r.PathValue("name")), "/members?done=deleted")
}

func (v peoplePages) requireSecondFactor() {
	v.done(v.do.People.RequireSecondFactor(v.r.PostFormValue("required") != ""), "/members?done=rule")
}
