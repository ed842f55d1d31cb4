package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/weir/weir/connector/internal/secure"
	"github.com/weir/weir/internal/decode/avro"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
)

const (
	registryPrefix  = "schema_registry_"
	registryTimeout = 15 * time.Second
	// maxAnswer and maxReferences bound one schema, and those that it draws on.
	maxAnswer, maxReferences = 16 << 20, 1000
	// noSubject and noSchema are the registry's own codes. A 404 without one may be a proxy's, or a wrong path.
	noSubject, noSchema = 40401, 40403
)

var errSchemaNotFound = errors.New("the registry has no such schema")

// unusableSchemaError says why a schema that the registry has cannot be used to read rows.
type unusableSchemaError struct{ cause error }

func (e *unusableSchemaError) Error() string { return "the schema is unusable: " + e.cause.Error() }

// registry fetches schemas.
type registry struct {
	url, user, password string
	// subject is the default one for the topic's values.
	subject string
	client  *http.Client
}

func newRegistry(e link.Endpoint) *registry {
	o, config := e.Options, secure.Config(e, registryPrefix)
	r := &registry{
		url: strings.TrimRight(o.Required(registryPrefix+"url"), "/"), user: o.Text(registryPrefix + "user"), password: o.Text(registryPrefix + "password"),
		subject: o.Text("topic") + "-value",
		client: &http.Client{
			Timeout: registryTimeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if u, err := url.Parse(r.url); err != nil || u.Hostname() == "" || u.Scheme != "https" && (u.Scheme != "http" || config != nil) {
		o.Check(registryPrefix+"url", fault.New(fault.BadParameter, "it must start with https:// and a host, or without TLS options http://"))
	}
	return r
}

// answer is a schema, or why there is none.
type answer struct {
	Schema     string `json:"schema"`
	SchemaType string `json:"schemaType"`
	Subject    string `json:"subject"`
	References []struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	} `json:"references"`
	ErrorCode int `json:"error_code"`
}

// get returns the body of an answer that is JSON, and whose status is 200 or 404.
func (r *registry) get(ctx context.Context, path string) (body []byte, found bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url+path, nil)
	if err != nil {
		return nil, false, err
	}
	if request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json"); r.user+r.password != "" {
		request.SetBasicAuth(r.user, r.password)
	}
	response, err := r.client.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	}
	switch {
	case err != nil:
		return nil, false, fmt.Errorf("schema registry: %w", err)
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		return nil, false, fault.New(fault.BadPassword, "the schema registry answered %s", response.Status)
	case response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound:
		return nil, false, fmt.Errorf("the schema registry answered %s", response.Status)
	case !json.Valid(body):
		return nil, false, fmt.Errorf("the schema registry answered %s, but not in JSON", response.Status)
	}
	return body, response.StatusCode == http.StatusOK, nil
}

// check fails if the registry is away, or refuses the login.
func (r *registry) check(ctx context.Context) error {
	_, _, err := r.get(ctx, "/schemas/types")
	return err
}

// getAnswer returns the schema at path, or errSchemaNotFound if the registry itself denies it.
func (r *registry) getAnswer(ctx context.Context, path string) (*answer, error) {
	body, found, err := r.get(ctx, path)
	if err != nil {
		return nil, err
	}
	var a answer
	if err := json.Unmarshal(body, &a); err != nil {
		return nil, fmt.Errorf("the schema registry's answer for %s: %w", path, err)
	}
	if !found && (a.ErrorCode == noSchema || a.ErrorCode == noSubject) {
		return nil, errSchemaNotFound
	}
	if !found || a.Schema == "" {
		return nil, fmt.Errorf("the schema registry has nothing at %s", path)
	}
	return &a, nil
}

// getAnswerByID looks up a schema. A numeric id is unique only within a context, which
// the registry finds from the subject. A topic may also have schemas under other
// subjects, and those are in the context of the URL.
func (r *registry) getAnswerByID(ctx context.Context, id avro.SchemaID) (*answer, error) {
	if id.IsGUID() {
		return r.getAnswer(ctx, "/schemas/guids/"+id.String())
	}
	path := "/schemas/ids/" + id.String()
	a, err := r.getAnswer(ctx, path+"?subject="+url.QueryEscape(r.subject))
	if errors.Is(err, errSchemaNotFound) || fault.Is(err, fault.BadPassword) {
		return r.getAnswer(ctx, path)
	}
	return a, err
}

// fetchSchema returns the schema with an id. Any error other than errSchemaNotFound
// and an [unusableSchemaError] is a failure of the registry.
func (r *registry) fetchSchema(ctx context.Context, id avro.SchemaID) (*avro.Schema, error) {
	a, err := r.getAnswerByID(ctx, id)
	if err != nil {
		return nil, err
	}
	if a.SchemaType == "JSON" {
		return avro.JSONPassthrough, nil
	}
	schema, err := r.parseWithReferences(ctx, a, new(avro.Parser), map[string]bool{})
	if err != nil {
		return nil, err
	}
	if err := schema.CheckRows(); err != nil {
		return nil, &unusableSchemaError{err}
	}
	return schema, nil
}

// parseWithReferences parses a schema after those that it refers to. Visited has the paths that were fetched for it.
func (r *registry) parseWithReferences(ctx context.Context, a *answer, parser *avro.Parser, visited map[string]bool) (*avro.Schema, error) {
	if cmp.Or(a.SchemaType, "AVRO") != "AVRO" {
		return nil, &unusableSchemaError{fmt.Errorf("its type is %s, not AVRO or JSON", a.SchemaType)}
	}
	for _, reference := range a.References {
		subject := qualifySubject(reference.Subject, a.Subject)
		// A subject that was deleted is still there for the schemas that refer to it.
		path := fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(subject), reference.Version)
		if visited[path] {
			continue
		}
		visited[path] = true
		if len(visited) > maxReferences {
			return nil, &unusableSchemaError{fmt.Errorf("it refers to more than %d others", maxReferences)}
		}
		referenced, err := r.getAnswer(ctx, path)
		if errors.Is(err, errSchemaNotFound) {
			// The record's own id is valid, so this is no reason to reject it.
			return nil, fmt.Errorf("the schema registry lacks the referenced subject %q, version %d", subject, reference.Version)
		}
		if err != nil {
			return nil, err
		}
		referenced.Subject = qualifySubject(cmp.Or(referenced.Subject, subject), subject)
		if _, err := r.parseWithReferences(ctx, referenced, parser, visited); err != nil {
			return nil, err
		}
	}
	schema, err := parser.Parse(a.Schema)
	if err != nil {
		return nil, &unusableSchemaError{err}
	}
	return schema, nil
}

// qualifySubject puts a subject that names no context in that of parent. A qualified subject is ":.context:name".
func qualifySubject(subject, parent string) string {
	if strings.HasPrefix(subject, ":.") || !strings.HasPrefix(parent, ":.") {
		return subject
	}
	contextName, _, _ := strings.Cut(parent[1:], ":")
	return ":" + contextName + ":" + subject
}
