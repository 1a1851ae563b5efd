package apps

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
	"dodo/store/util/folder"
)

const oneService = "services: {web: {image: web}}\n"

func tarOf(t *testing.T, prefix string, files folder.Files) []byte {
	t.Helper()
	var packed bytes.Buffer
	expect.Must(t, files.WriteTar(&packed, prefix))
	return packed.Bytes()
}

func TestEveryWayToSendAFolderGivesTheSameArchive(t *testing.T) {
	files := folder.Files{"compose.yaml": {Data: []byte(oneService)}, "bin/run": {Data: []byte("x"), Executable: true}}
	want, err := PackCompose(files)
	expect.Must(t, err)
	cluttered := files.Below(".")
	cluttered[".git/HEAD"], cluttered["._compose.yaml"] = folder.File{}, folder.File{}
	zipped, err := packBelow("shop", cluttered)
	expect.Must(t, err)
	for _, sent := range [][]byte{tarOf(t, "", files), tarOf(t, "./", cluttered), zipped, want.Archive} {
		archive, err := ArchiveOfUpload(sent)
		expect.Must(t, err)
		got, err := OpenChart(archive)
		expect.Must(t, err)
		expect.Equal(t, "the digest", got.Digest, want.Digest)
		expect.Equal(t, "the files", got.Compose.Files, files)
	}
}

func TestAChartThatHoldsAComposeFileStaysAChart(t *testing.T) {
	packed, err := Pack(map[string][]byte{"Chart.yaml": []byte("name: web"), "compose.yaml": []byte(oneService)})
	expect.Must(t, err)
	archive, err := ArchiveOfUpload(packed)
	expect.Must(t, err)
	chart, err := OpenChart(archive)
	expect.Must(t, err)
	expect.Equal(t, "it is a compose file", chart.Compose != nil, false)
}

func TestABadUploadIsRefused(t *testing.T) {
	files := folder.Files{"compose.yaml": {Data: []byte(oneService)}, "data": {Data: make([]byte, 2000)}}
	files["data"].Data[1999] = 1
	for reason, sent := range map[string][]byte{
		"is empty":              nil,
		"is a zip file":         []byte("PK\x03\x04"),
		"is not whole":          tarOf(t, "", files)[:1024],
		"points outside":        tarOf(t, "../", files),
		"has no compose file":   tarOf(t, "", folder.Files{"stack.yaml": {}}),
		"expected lines of the": []byte("just some words"),
	} {
		_, err := ArchiveOfUpload(sent)
		expect.Refused(t, err, errs.Invalid, reason)
	}
}

func TestGeneratedValuesHaveTheirForm(t *testing.T) {
	for kind, form := range map[string]string{
		"letters-64": `^[A-Za-z0-9]{64}$`, "hex-32": `^[0-9a-f]{32}$`, "name-16": `^[a-z]{16}$`,
		"base64-32": `^[A-Za-z0-9+/]{43}=$`, "symbols-32": `^\w{32}$`,
	} {
		value, err := GenerateSecret(kind)
		expect.Must(t, err)
		expect.Equal(t, kind+" fits "+string(value), regexp.MustCompile(form).Match(value), true)
	}
	_, err := GenerateSecret("hex-99999")
	expect.Refused(t, err, errs.Invalid, "with N up to 1024")
}

func TestSparseFilesCountAtTheirFullSize(t *testing.T) {
	pack := exec.Command("sh", "-c",
		"touch compose.yaml && truncate -s 5M $(seq 11) && tar -cz --sparse --format=posix .")
	pack.Dir = t.TempDir()
	sent, err := pack.Output()
	expect.Must(t, err)
	_, err = ArchiveOfUpload(sent)
	expect.Refused(t, err, errs.Limit, "the folder is larger than the limit of 50 MiB")
}

func TestATemplateCannotLinkToAFileOfTheServer(t *testing.T) {
	dir := t.TempDir()
	expect.Must(t, os.MkdirAll(dir+"/catalog/shop", 0o700))
	expect.Must(t, os.WriteFile(dir+"/master.key", nil, 0o600))
	expect.Must(t, os.WriteFile(dir+"/catalog/shop/compose.yaml", []byte(oneService), 0o600))
	expect.Must(t, os.Symlink("../../master.key", dir+"/catalog/shop/README.md"))
	catalog, err := LoadCatalog(dir + "/catalog")
	expect.Must(t, err)
	_, err = catalog.Find(Env, "shop")
	expect.Refused(t, err, errs.NotFound, `the catalogue has no app "shop"`)
}
