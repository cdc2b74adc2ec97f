package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/sinter/sinter/frontends/hub"
	"github.com/sinter/sinter/internal/catalog"
	"github.com/sinter/sinter/internal/model"
)

type modelsCmd struct {
	JSON bool `name:"json" help:"Print JSON."`

	archFlag `embed:""`
}

// A listedModel is a name of the catalog, or a download that no such name stands for.
type listedModel struct {
	Name       string            `json:"name"` // what a command takes
	Kind       string            `json:"kind"` // pinned, alias or download
	Repository string            `json:"repository"`
	Revision   string            `json:"revision,omitempty"`
	SHA256     map[string]string `json:"sha256,omitempty"`
	Downloaded bool              `json:"downloaded"`
	Path       string            `json:"path,omitempty"`
	Bytes      int64             `json:"bytes,omitempty"`
}

func (c *modelsCmd) Run() error {
	library, err := model.Library(c.ArchFile)
	if err != nil {
		return err
	}
	models := listModels(library.Architectures())
	if c.JSON {
		return printJSON(models)
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(out, "NAME\tKIND\tON DISK\tREPOSITORY") // Flush reports a failure
	for _, m := range models {
		onDisk := "-"
		if m.Downloaded {
			onDisk = size(m.Bytes).String()
		}
		_, _ = fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", m.Name, m.Kind, onDisk, m.Repository)
	}
	_, _ = fmt.Fprintln(out, "\nA pinned name is checked against a fixed revision and sha256. An alias gives whatever its repository holds.")
	return out.Flush()
}

// listModels leaves out the names whose architecture has no definition.
func listModels(architectures []string) (models []listedModel) {
	client := hub.FromEnv()
	downloads := client.Downloads()
	for _, e := range catalog.Entries() {
		if !slices.Contains(architectures, e.Architecture) {
			continue
		}
		m := listedModel{Name: e.Name, Kind: "alias", Repository: e.Repository, Revision: e.Revision, SHA256: e.SHA256}
		path, _ := client.Cached(hub.Ref{Repo: e.Repository})
		standsFor := func(d hub.Download) bool { return d.Path == path }
		if e.Revision != "" {
			m.Kind, standsFor = "pinned", func(d hub.Download) bool { return d.Repo == e.Repository && d.Commit == e.Revision }
		}
		if i := slices.IndexFunc(downloads, standsFor); i >= 0 {
			m.Downloaded, m.Path, m.Bytes = true, downloads[i].Path, downloads[i].Bytes
			downloads = slices.Delete(downloads, i, i+1)
		}
		models = append(models, m)
	}
	for _, d := range downloads {
		models = append(models, listedModel{
			Name: d.Name, Kind: "download", Repository: d.Repo, Revision: d.Commit, Downloaded: true, Path: d.Path, Bytes: d.Bytes,
		})
	}
	return models
}
