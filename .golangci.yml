version: "2"
run:
  timeout: 45m
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocognit, lll, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    gocognit:
      min-complexity: 25
    lll:
      line-length: 120
      tab-width: 4
    errorlint:
      # %v is used on purpose, to keep a cause from being mistaken for the outcome.
      errorf: false
    # Imports run one way: cmd, sshapp, provision, then apps and deploy, then store.
    depguard:
      rules:
        kubernetes:
          files: ["!**/deploy/**", "!$test"]
          deny:
            - {pkg: helm.sh/, desc: only deploy talks to clusters}
            - {pkg: k8s.io/, desc: only deploy talks to clusters}
        sshapp:
          files: ["**/sshapp/**"]
          deny: [{pkg: dodo/deploy, desc: go through provision}]
        provision:
          files: ["**/provision/**"]
          deny: [{pkg: dodo/sshapp}]
        task:
          files: ["**/provision/task/**"]
          deny: [{pkg: dodo/apps}, {pkg: dodo/deploy}, {pkg: dodo/store/repo}]
        apps:
          files: ["**/apps/**"]
          deny: [{pkg: dodo/sshapp}, {pkg: dodo/provision}, {pkg: dodo/deploy}]
        deploy:
          files: ["**/deploy/**", "!$test"]
          deny: [{pkg: dodo/sshapp}, {pkg: dodo/provision}, {pkg: dodo/apps}]
        store:
          files: ["**/store/**"]
          deny: [{pkg: dodo/sshapp}, {pkg: dodo/provision}, {pkg: dodo/apps}, {pkg: dodo/deploy}]
        store-util:
          files: ["**/store/util/{errs,text,guard,yamldoc,folder}/*.go"]
          deny: [{pkg: dodo/store$}, {pkg: dodo/store/repo}]
        # Within provision, deploy and sshapp the packages form the layers of docs/architecture.md. Each rule keeps one
        # layer from being imported by those below it. A new package is named twice: among its layer's files, and in
        # the rule that guards its layer.
        below-provision-basics:
          files:
            - &provision-engine "**/provision/{background,task,tunnel}/*.go"
            - "!$test"
          deny:
            - pkg: dodo/provision/target$
            - pkg: dodo/provision/audit$
            - pkg: dodo/provision/authz$
            - pkg: dodo/provision/redact$
            - pkg: dodo/provision/jobs$
            - pkg: dodo/provision/secretfile$
        below-provision-services:
          files:
            - *provision-engine
            - &provision-basics "**/provision/{target,audit,authz,redact,jobs,secretfile}/*.go"
            - "!$test"
          deny:
            - pkg: dodo/provision/domains$
            - pkg: dodo/provision/people$
            - pkg: dodo/provision/clusters$
            - pkg: dodo/provision/isolation$
            - pkg: dodo/provision/dnssync$
            - pkg: dodo/provision/certificates$
            - pkg: dodo/provision/images$
            - pkg: dodo/provision/alerts$
            - pkg: dodo/provision/snapshots$
            - pkg: dodo/provision/crashlogs$
            - pkg: dodo/provision/relay$
        below-provision-releases:
          files:
            - *provision-engine
            - *provision-basics
            - &provision-services "**/provision/{domains,people,clusters,isolation,dnssync,certificates,images,alerts,snapshots,crashlogs,relay}/*.go"
            - "!$test"
          deny:
            - pkg: dodo/provision/source$
            - pkg: dodo/provision/appspec$
            - pkg: dodo/provision/appdata$
            - pkg: dodo/provision/release$
            - pkg: dodo/provision/appbackup$
            - pkg: dodo/provision/drift$
            - pkg: dodo/provision/hosts$
            - pkg: dodo/provision/links$
            - pkg: dodo/provision/sleep$
        below-provision-changes:
          files:
            - *provision-engine
            - *provision-basics
            - *provision-services
            - &provision-releases "**/provision/{source,appspec,appdata,release,appbackup,drift,hosts,links,sleep}/*.go"
            - "!$test"
          deny:
            - pkg: dodo/provision/plan$
            - pkg: dodo/provision/change$
            - pkg: dodo/provision/appedit$
        below-provision-commands:
          files:
            - *provision-engine
            - *provision-basics
            - *provision-services
            - *provision-releases
            - &provision-changes "**/provision/{plan,change,appedit}/*.go"
            - "!$test"
          deny:
            - pkg: dodo/provision/appstatus$
            - pkg: dodo/provision/appops$
            - pkg: dodo/provision/secrets$
            - pkg: dodo/provision/gitops$
            - pkg: dodo/provision/dnsrecords$
            - pkg: dodo/provision/envs$
            - pkg: dodo/provision/privatenet$
            - pkg: dodo/provision/clusterops$
            - pkg: dodo/provision/backup$
            - pkg: dodo/provision/builds$
            - pkg: dodo/provision/files$
            - pkg: dodo/provision/offsite$
            - pkg: dodo/provision/usage$
            - pkg: dodo/provision/moves$
        below-provision-views:
          files:
            - *provision-engine
            - *provision-basics
            - *provision-services
            - *provision-releases
            - *provision-changes
            - &provision-commands "**/provision/{appstatus,appops,secrets,gitops,dnsrecords,envs,privatenet,clusterops,backup,builds,files,offsite,usage,moves}/*.go"
            - "!$test"
          deny:
            - pkg: dodo/provision/metrics$
            - pkg: dodo/provision/doctor$
            - pkg: dodo/provision/portal$
            - pkg: dodo/provision/monitor$
        below-provision-root:
          files:
            - *provision-engine
            - *provision-basics
            - *provision-services
            - *provision-releases
            - *provision-changes
            - *provision-commands
            - "**/provision/{metrics,doctor,portal,monitor}/*.go"
            - "!$test"
          deny: [{pkg: dodo/provision$}]
        below-deploy-connection:
          files:
            - &deploy-basics "**/deploy/{object,fetch,selector,queue}/*.go"
            - "!$test"
          deny:
            - pkg: dodo/deploy/kube$
            - pkg: dodo/deploy/compose$
            - pkg: dodo/deploy/render$
            - pkg: dodo/deploy/manifest$
            - pkg: dodo/deploy/workload$
        below-deploy-objects:
          files:
            - *deploy-basics
            - &deploy-connection "**/deploy/{kube,compose,render,manifest,workload}/*.go"
            - "!$test"
          deny:
            - pkg: dodo/deploy/apply$
            - pkg: dodo/deploy/ingress$
            - pkg: dodo/deploy/tenancy$
            - pkg: dodo/deploy/account$
            - pkg: dodo/deploy/preflight$
            - pkg: dodo/deploy/k3s$
        below-deploy-releases:
          files:
            - *deploy-basics
            - *deploy-connection
            - &deploy-objects "**/deploy/{apply,ingress,tenancy,account,preflight,k3s}/*.go"
            - "!$test"
          deny:
            - pkg: dodo/deploy/helm$
            - pkg: dodo/deploy/volume$
            - pkg: dodo/deploy/builder$
            - pkg: dodo/deploy/oneoff$
            - pkg: dodo/deploy/transfer$
            - pkg: dodo/deploy/meter$
            - pkg: dodo/deploy/relocate$
        below-deploy-root:
          files:
            - *deploy-basics
            - *deploy-connection
            - *deploy-objects
            - "**/deploy/{helm,volume,builder,oneoff,transfer,meter,relocate}/*.go"
            - "!$test"
          deny: [{pkg: dodo/deploy$}]
        below-sshapp-command:
          files:
            - &sshapp-text "**/sshapp/{term,cmdline,view}/*.go"
            - "!$test"
          deny: [{pkg: dodo/sshapp/cli/command$}]
        below-sshapp-commands:
          files:
            - *sshapp-text
            - &sshapp-command "**/sshapp/cli/command/*.go"
            - "!$test"
          deny:
            - pkg: dodo/sshapp/cli/envcmd$
            - pkg: dodo/sshapp/cli/appcmd$
            - pkg: dodo/sshapp/cli/peoplecmd$
            - pkg: dodo/sshapp/cli/admincmd$
        below-sshapp-cli:
          files:
            - *sshapp-text
            - *sshapp-command
            - &sshapp-commands "**/sshapp/{cli/envcmd,cli/appcmd,cli/peoplecmd,cli/admincmd}/*.go"
            - "!$test"
          deny: [{pkg: dodo/sshapp/cli$}]
        below-sshapp-dashboard:
          files:
            - *sshapp-text
            - *sshapp-command
            - *sshapp-commands
            - &sshapp-cli "**/sshapp/cli/*.go"
            - "!$test"
          deny: [{pkg: dodo/sshapp/dashboard$}]
        below-sshapp-root:
          files:
            - *sshapp-text
            - *sshapp-command
            - *sshapp-commands
            - *sshapp-cli
            - "**/sshapp/dashboard/*.go"
            - "!$test"
          deny: [{pkg: dodo/sshapp$}]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
