package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/integration/dataset/datasettest"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/secret"
)

// Datasets on a compatible store are run in e2e, by TestWithoutAWS.

func TestTasksOnCompatibleServers(t *testing.T) {
	t.Setenv("STORE_KEY", datasettest.SecretAccessKey)
	_, store := datasettest.StartMinIO(t)
	services := Services{
		"s3":       {mapping.URL(store), secret.Value{Plain: datasettest.AccessKeyID}, secret.Value{Env: "STORE_KEY"}},
		"dynamodb": {Endpoint: mapping.URL(startMoto(t))},
	}
	require.Empty(t, services.Problems())
	// The role is one that would be assumed through STS, and AWS is not turned off.
	roles := asWorker(t, allow("s3:*", "arn:aws:s3:::shop*")+","+allow("dynamodb:*", "arn:aws:dynamodb:eu-west-1:123456789012:table/orders"))
	roles[0].Credentials = AsRole
	caller, fake := fakeAWS(t, Options{Services: services, Roles: roles}, always(http.StatusOK, ""))
	const order = `"TableName": "orders", "Item": {"id": {"S": "7"}}, "ConditionExpression": "attribute_not_exists(id)"`
	for _, step := range []struct{ resource, parameters, want string }{
		{"aws-sdk:s3:createBucket", `"Bucket": "shop"`, "/shop"},
		{"aws-sdk:s3:putObject", `"Bucket": "shop", "Key": "a b/é", "Body": {"n": 1}`, "ETag"},
		{"aws-sdk:s3:copyObject", `"Bucket": "shop", "Key": "copy", "CopySource": "shop/a%20b/%C3%A9"`, "ETag"},
		{"aws-sdk:s3:getObject", `"Bucket": "shop", "Key": "copy"`, `"Body":"{\"n\":1}"`},
		{"aws-sdk:s3:listObjectsV2", `"Bucket": "shop"`, `"Key":"a b/é"`},
		{"aws-sdk:s3:deleteObject", `"Bucket": "shop", "Key": "copy"`, "{}"},
		{"aws-sdk:s3:getObject", `"Bucket": "shop", "Key": "copy"`, "S3.NoSuchKeyException"},
		{"aws-sdk:s3:createBucket", `"Bucket": "other"`, "not authorized to perform: s3:CreateBucket"},
		{"aws-sdk:dynamodb:createTable", `"TableName": "orders", "BillingMode": "PAY_PER_REQUEST",
			"KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}], "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}]`, "ACTIVE"},
		{"dynamodb:putItem", order, `"HttpStatusCode":200`},
		{"dynamodb:putItem", order, "DynamoDB.ConditionalCheckFailedException"},
		{"dynamodb:getItem", `"TableName": "orders", "Key": {"id": {"S": "7"}}`, `"Item":{"id":{"S":"7"}}`},
		{"dynamodb:getItem", `"TableName": "other", "Key": {"id": {"S": "7"}}`, "not authorized to perform: dynamodb:GetItem"},
	} {
		if reply, err := caller.Submit(t.Context(), callOf(t, step.resource, "{"+step.parameters+"}")); err != nil {
			assert.ErrorContains(t, err, step.want, step.resource)
		} else {
			assert.Contains(t, reply.Text(), step.want, step.resource)
		}
	}
	call := callOf(t, "aws-sdk:s3:getObject", "{}")
	_, err := caller.DatasetAccess(t.Context(), call, "s3:GetObject", "arn:aws:s3:::other/a")
	assert.ErrorContains(t, err, "not authorized")
	assert.Empty(t, fake.requests())
}

func TestBadServices(t *testing.T) {
	for want, services := range map[string]Services{
		"services[S3]: must be a service's name as in an aws-sdk: task. Did you mean 's3'?": {"S3": {Endpoint: "http://a"}},
		"services[sfn]: is Stepstead itself":                                                {"sfn": {Endpoint: "http://a"}},
		"services[s3]: endpoint must be an https:// or http:// URL without credentials":     {"s3": {Endpoint: "store:8333"}},
		"services[s3]: access-key-id and secret-access-key go together":                     {"s3": {Endpoint: "http://a", AccessKeyID: secret.Value{Plain: "a"}}},
	} {
		assert.Equal(t, []string{want}, services.Problems())
	}
}
