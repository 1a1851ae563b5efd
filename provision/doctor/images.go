package doctor

import (
	"context"
	"errors"
	"fmt"

	"dodo/deploy/builder"
	"dodo/deploy/ingress"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// checkImages looks at what is needed to build code, and to run the images that dodo keeps.
func (e *exam) checkImages(ctx context.Context) string {
	count := 0
	for _, env := range e.envs {
		count += e.checkImagesOf(env)
		for _, app := range e.Repos.AppsWithCode(env.ID) {
			if damage, ok := errors.AsType[repo.DamageError](e.Repos.Code(env.ID, app).Check(ctx)); ok {
				e.note(Problem, fmt.Sprintf("delete %s/%s/%s.git in the data folder, and push it again",
					repo.CodeFolder, env.ID, app),
					"the code of %s in %s is damaged: %s", app, env.Name, damage.Cause)
			}
		}
	}
	for _, c := range e.Clusters.All() {
		_ = c.Kube.BestEffort(ctx, func(ctx context.Context) error { // the check of clusters reports one that is down
			return e.checkNodes(ctx, c)
		})
	}
	return text.Count(count, "kept image") + " in use, and whole"
}

func (e *exam) checkImagesOf(env store.Env) (count int) {
	at := target.OfEnv(env)
	records, _ := target.ReadApps(e.Store, at) // Examine reports a failing store
	for _, record := range records {
		revision := record.InForce()
		if revision.KeptImage == "" {
			continue
		}
		count++
		if e.Images.Has(env, revision.KeptImage) {
			continue
		}
		fix := fmt.Sprintf("give it again with: %s %s --image IMAGE", at.Command("update"), record.Name)
		if revision.Built {
			fix = fmt.Sprintf("build it again with: %s %s", at.Command("rebuild"), record.Name)
		}
		e.note(Problem, fix, "a part of the image of %s in %s is missing, so no other node could start it",
			record.Name, at)
	}
	if err := e.Images.CheckRoom(env); count > 0 && err != nil {
		e.note(Warning, errs.HintOf(err), "%s can be given no new image or code, with %s of them",
			at, text.Size(int(e.Images.Used(env))))
	}
	return count
}

func (e *exam) checkNodes(ctx context.Context, c *clusters.Cluster) error {
	local, err := c.Kube.LocalNodeAddress(ctx)
	if local.IsValid() && builder.RestrictsUserNamespaces() {
		e.note(Warning, "as root: "+builder.UserNamespacesFix,
			"AppArmor restricts user namespaces on this machine, so cluster %s cannot build code here", c.Name)
	}
	if err != nil || c.Ingress.Callback().ImagePort == 0 {
		return err
	}
	forwarders, err := c.Ingress.Forwarders(ctx)
	for _, pod := range forwarders {
		if !pod.Ready {
			e.note(Problem, "see its log with: kubectl -n dodo-system logs "+pod.Name,
				"in cluster %s, %s", c.Name, ingress.ForwarderTrouble(pod, e.Clusters.ImagePort))
		}
	}
	return err
}
