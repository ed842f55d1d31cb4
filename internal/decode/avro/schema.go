package avro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// node is a type in a schema. A reference to a named type is a pointer to its definition.
type node struct {
	// kind is a primitive type's name, or record, enum, fixed, array, map or union.
	kind        string
	logicalType string
	// children are a record's field types, a union's branches, or the item type of an array or a map.
	children []*node
	// names are a record's field names or an enum's symbols.
	names                  []string
	size, precision, scale int
}

// Parser parses schemas that may refer to the named types of those it parsed before.
//
// It checks only what determines the binary encoding. Registries and writers accept
// schemas that the specification does not, such as those with a default of the wrong
// type or a hyphen in a name, and their data is still well defined.
type Parser struct {
	definitions map[string]*node
}

// Parse parses the JSON text of a schema.
func (p *Parser) Parse(text string) (*Schema, error) {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return nil, fmt.Errorf("the schema is not valid JSON: %w", err)
	}
	root, err := p.parseType(value, "", nil)
	if err != nil {
		return nil, err
	}
	return &Schema{root: root, translate: compiler{}.compile(root)}, nil
}

// attributes are the members of a JSON object in a schema.
type attributes = map[string]any

// parseType parses any type. If it is a record field's, field has that field's attributes:
// some writers put a logical type there, or a whole definition, instead of in the type.
func (p *Parser) parseType(value any, namespace string, field attributes) (*node, error) {
	switch value := value.(type) {
	case string:
		return p.parseTypeName(value, namespace, field)
	case []any:
		union := &node{kind: "union"}
		for _, branch := range value {
			child, err := p.parseType(branch, namespace, field)
			if err != nil {
				return nil, err
			}
			union.children = append(union.children, child)
		}
		return union, nil
	case attributes:
		if _, isPrimitive := primitives[getString(value, "type")]; isPrimitive && value["logicalType"] == nil {
			return p.parseType(value["type"], namespace, field)
		}
		return p.parseType(value["type"], namespace, value)
	}
	return nil, fmt.Errorf("a type must be a name, an object or an array, not %v", value)
}

// parseTypeName parses a type whose "type" is typeName, with the attributes that are beside it.
func (p *Parser) parseTypeName(typeName, namespace string, object attributes) (*node, error) {
	n := &node{kind: typeName, logicalType: getString(object, "logicalType"), precision: getInteger(object, "precision"), scale: getInteger(object, "scale")}
	if _, isPrimitive := primitives[typeName]; isPrimitive {
		return n, nil
	}
	if key := definingAttributes[typeName]; key != "" && object[key] != nil {
		return n, p.parseDefinition(n, object[key], namespace, object)
	}
	if named := cmp.Or(p.definitions[qualifyName(typeName, namespace)], p.definitions[typeName]); named != nil {
		return named, nil
	}
	if key := definingAttributes[typeName]; key != "" {
		return nil, fmt.Errorf("type %q needs the attribute %q", typeName, key)
	}
	return nil, fmt.Errorf("type %q is not defined", typeName)
}

// definingAttributes gives the attribute that each complex type requires.
var definingAttributes = map[string]string{"record": "fields", "error": "fields", "enum": "symbols", "fixed": "size", "array": "items", "map": "values"}

// parseDefinition fills in a complex type from definition, the value of its defining attribute.
func (p *Parser) parseDefinition(n *node, definition any, namespace string, object attributes) error {
	if n.kind == "array" || n.kind == "map" {
		child, err := p.parseType(definition, namespace, nil)
		n.children = []*node{child}
		return err
	}
	if own, given := object["namespace"].(string); given {
		namespace = own
	}
	fullName := qualifyName(getString(object, "name"), namespace)
	if p.definitions == nil {
		p.definitions = map[string]*node{}
	}
	p.definitions[fullName] = n

	if n.kind == "fixed" {
		n.size = getInteger(object, "size")
		if n.size < 0 {
			return fmt.Errorf("fixed %q has the invalid size %v", fullName, definition)
		}
		return nil
	}
	items, isArray := definition.([]any)
	if !isArray {
		return fmt.Errorf("%q of %s %q is not an array", definingAttributes[n.kind], n.kind, fullName)
	}
	if n.kind == "enum" {
		for _, symbol := range items {
			n.names = append(n.names, fmt.Sprint(symbol))
		}
		return nil
	}
	n.kind = "record"
	return p.parseFields(n, items, fullName[:max(strings.LastIndexByte(fullName, '.'), 0)])
}

func (p *Parser) parseFields(record *node, fields []any, namespace string) error {
	for _, item := range fields {
		field, _ := item.(attributes)
		name, hasName := field["name"].(string)
		if !hasName {
			return errors.New("a record field has no name")
		}
		child, err := p.parseType(field["type"], namespace, field)
		if err != nil {
			return fmt.Errorf("field %q: %w", name, err)
		}
		record.names, record.children = append(record.names, name), append(record.children, child)
	}
	return nil
}

// qualifyName returns the full name of a type that is named within namespace.
func qualifyName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func getString(object attributes, key string) string {
	text, _ := object[key].(string)
	return text
}

// getInteger returns an attribute that is an integer, quoted or not. It is 0 if absent, and -1 if invalid.
func getInteger(object attributes, key string) int {
	var text string
	switch value := object[key].(type) {
	case nil:
		return 0
	case float64:
		text = strconv.FormatFloat(value, 'f', -1, 64)
	case string:
		text = value
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		return -1
	}
	return n
}
