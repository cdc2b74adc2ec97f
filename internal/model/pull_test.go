package model

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sinter/sinter/frontends/dsl"
	"github.com/sinter/sinter/kernels/formats"
)

func TestANameWithNoDefinitionIsRefusedBeforeItsDownload(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	library, err := dsl.NewLibrary(fstest.MapFS{}, formats.Files)
	if err == nil {
		_, err = Pull(t.Context(), "qwen3-4b", library, nil, true)
	}
	if !strings.Contains(fmt.Sprint(err), "qwen3-4b needs the architecture qwen3") {
		t.Errorf("got %v", err)
	}
}
