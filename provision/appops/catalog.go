package appops

import (
	"dodo/apps"
	"dodo/provision/authz"
)

// CatalogApp is an app on offer.
type CatalogApp struct {
	Name        string       `json:"name"`
	Version     string       `json:"version"`
	AppVersion  string       `json:"appVersion"`
	Description string       `json:"description"`
	Needs       []string     `json:"needs"`
	Inputs      []apps.Input `json:"inputs"`
}

func catalogView(chart *apps.Chart) CatalogApp {
	return CatalogApp{
		Name: chart.Name, Version: chart.Version, AppVersion: chart.AppVersion, Description: chart.Description,
		Needs: append([]string{}, chart.Needs...), Inputs: chart.ListInputs(),
	}
}

func checkMaySee(actor *authz.Actor, kind apps.Kind) error {
	if kind == apps.Infra {
		return actor.NeedAdmin()
	}
	return nil
}

// ListCatalog lists the apps that can be installed by name.
func (s *Service) ListCatalog(actor *authz.Actor, kind apps.Kind) (list []CatalogApp, err error) {
	if err := checkMaySee(actor, kind); err != nil {
		return nil, err
	}
	for _, chart := range s.Catalog.List(kind) {
		list = append(list, catalogView(chart))
	}
	return list, nil
}

// CatalogApp describes one app of the catalogue.
func (s *Service) CatalogApp(actor *authz.Actor, kind apps.Kind, name string) (CatalogApp, error) {
	if err := checkMaySee(actor, kind); err != nil {
		return CatalogApp{}, err
	}
	chart, err := s.Catalog.Find(kind, name)
	if err != nil {
		return CatalogApp{}, err
	}
	return catalogView(chart), nil
}
