package portal

import (
	"fmt"
	"slices"
	"strings"

	"dodo/apps/builtin/pages"
	"dodo/provision/people"
	"dodo/provision/privatenet"
	"dodo/store"
	"dodo/store/util/errs"
)

type devices struct{ member }

func (d devices) List() (list []pages.Device, err error) {
	devices, err := d.backend.Network.Devices(d.actor, d.env.Name)
	for _, one := range devices {
		list = append(list,
			pages.Device{Name: one.Name, Host: one.Host, Address: one.Address, Handshake: one.Handshake})
	}
	return list, err
}

func (d devices) Add(name, publicKey string) (config string, isLocal bool, err error) {
	err = d.audited("vpn add", name, func() error {
		req := privatenet.NewDevice{Name: name, PublicKey: publicKey}
		added, err := d.backend.Network.AddDevice(d.actor, d.env.Name, req)
		config, isLocal = added.Config, added.Warning != ""
		return err
	})
	return config, isLocal, err
}

func (d devices) Remove(name string) error {
	return d.audited("vpn remove", name, func() error {
		return errorOf(d.backend.Network.RemoveDevice(d.actor, d.env.Name, name))
	})
}

type roster struct{ member }

func (r roster) List() (view pages.Roster, err error) {
	// The links are for admins alone, and so is the whole.
	links, err := r.backend.People.MemberLinks(r.actor, r.env.Name)
	if err != nil {
		return view, err
	}
	members, err := r.backend.People.Members(r.actor, r.env.Name)
	if err != nil {
		return view, err
	}
	groups, err := r.backend.People.Groups(r.actor, r.env.Name)
	if err != nil {
		return view, err
	}
	view.NeedsSecondFactor = r.env.NeedsSecondFactor
	for _, l := range links {
		view.Links = append(view.Links,
			pages.Link{ID: l.ID, Kind: l.Kind, Member: l.Member, By: l.By, Expires: l.Expires})
	}
	for _, m := range members {
		view.Members = append(view.Members, pages.Member{
			Name: m.Name, Email: m.Email, User: m.User, Groups: m.Groups,
			HasPassword: m.HasPassword, HasSecondFactor: m.HasSecondFactor,
		})
	}
	for _, g := range groups {
		view.Groups = append(view.Groups, pages.Group(g))
	}
	return view, nil
}

func (r roster) auditedLink(command, subject string, run func() (people.Link, error)) (pages.Link, error) {
	var link people.Link
	err := r.audited(command, subject, func() (err error) {
		link, err = run()
		return err
	})
	return pages.Link{URL: link.URL, Member: link.Member, Expires: link.Expires, Returns: link.Returns}, err
}

func (r roster) Invite(form pages.Invitation) (pages.Link, error) {
	return r.auditedLink("member invite", form.Name, func() (people.Link, error) {
		if _, err := r.actor.Env(r.env.Name, store.Admin); err != nil {
			return people.Link{}, err
		}
		members, err := r.backend.People.Members(r.actor, r.env.Name)
		if err != nil {
			return people.Link{}, err
		}
		// The link would hand a member's account to a newcomer who has the same first name.
		if slices.ContainsFunc(members, func(m people.Member) bool { return m.Name == form.Name }) {
			return people.Link{}, errs.Exists.Errorf("there is a member %s already", form.Name).
				Hint("choose another name, or open that member to make them a new link")
		}
		req := people.NewMember{Name: form.Name, Email: form.Email, Groups: form.Groups, Fresh: form.IsNewPerson}
		return r.backend.People.InviteMember(r.actor, r.env.Name, req)
	})
}

func (r roster) Reset(name string, secondFactors bool) (pages.Link, error) {
	subject := fmt.Sprintf("%s --second-factors=%v", name, secondFactors)
	return r.auditedLink("member reset", subject, func() (people.Link, error) {
		return r.backend.People.ResetMember(r.actor, r.env.Name, people.Reset{Name: name, SecondFactors: secondFactors})
	})
}

func (r roster) Withdraw(link string) error {
	return r.audited("member withdraw", link, func() error {
		return errorOf(r.backend.People.WithdrawLinks(r.actor, r.env.Name, link))
	})
}

func (r roster) SetGroups(name string, join, leave []string) error {
	subject := fmt.Sprintf("%s joins=%s leaves=%s", name, strings.Join(join, ","), strings.Join(leave, ","))
	return r.audited("group set", subject, func() error {
		return r.backend.People.SetGroups(r.actor, r.env.Name, name, join, leave)
	})
}

func (r roster) Remove(name string) error {
	return r.audited("member remove", name, func() error {
		return errorOf(r.backend.People.RemoveMember(r.actor, r.env.Name, name))
	})
}

func (r roster) CreateGroup(name string) error {
	return r.audited("group create", name, func() error {
		return errorOf(r.backend.People.CreateGroup(r.actor, r.env.Name, name))
	})
}

func (r roster) RemoveGroup(name string) error {
	return r.audited("group remove", name, func() error {
		return errorOf(r.backend.People.DeleteGroup(r.actor, r.env.Name, name))
	})
}

func (r roster) RequireSecondFactor(required bool) error {
	rule := "optional"
	if required {
		rule = "required"
	}
	return r.audited("env set", "--second-factor "+rule, func() error {
		return r.backend.People.RequireSecondFactor(r.actor, r.env.Name, required)
	})
}
