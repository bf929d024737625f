package template

import "maps"

const (
	machineType    = "AWS::StepFunctions::StateMachine"
	samMachineType = "AWS::Serverless::StateMachine"
	versionType    = "AWS::StepFunctions::StateMachineVersion"
	aliasType      = "AWS::StepFunctions::StateMachineAlias"
	activityType   = "AWS::StepFunctions::Activity"
	roleType       = "AWS::IAM::Role"

	functionARN = "arn:{partition}:lambda:{region}:{account}:function:{name}"
)

// A resourceType says what Ref and Fn::GetAtt give, as patterns for [location.fill]. The facts are from
// "Return values" in the CloudFormation Template Reference, and the ARNs from the Service Authorization Reference.
type resourceType struct {
	// name is the property that names the resource, and an attribute too. It is empty if AWS makes up an id.
	name string
	// ref is empty if Ref gives the name.
	ref        string
	attributes attributes
	// echoed attributes are the properties of the same names.
	echoed []string
	// otherForms are other ways in which a deployed resource's ARN or URL may be written.
	otherForms []string

	// These shape a stable name. fifo is the property that makes it end in ".fifo".
	longest   int
	lowerCase bool
	fifo      string
}

type attributes map[string]string

func regional(service, resource string) string {
	return "arn:{partition}:" + service + ":{region}:{account}:" + resource
}

// byName describes a type whose Ref is its name, and whose Arn is an attribute.
func byName(name, service, resource string, longest int) resourceType {
	return resourceType{name: name, attributes: attributes{"Arn": regional(service, resource)}, longest: longest}
}

// byARN describes a type whose Ref is its ARN, which is also an attribute.
func byARN(name, attribute, arn string, longest int) resourceType {
	return resourceType{name: name, ref: arn, attributes: attributes{attribute: arn}, longest: longest}
}

func (t resourceType) and(more attributes) resourceType {
	maps.Copy(t.attributes, more)
	return t
}

func (t resourceType) inLowerCase() resourceType {
	t.lowerCase = true
	return t
}

func (t resourceType) alsoWritten(form string) resourceType {
	t.otherForms = []string{form}
	return t
}

const queueURL = "https://sqs.{region}.{suffix}/{account}/{name}"

var resourceTypes = map[string]resourceType{
	machineType:    byARN("StateMachineName", "Arn", regional("states", "stateMachine:{name}"), 80).and(attributes{"Name": "{name}"}),
	samMachineType: byARN("Name", "Arn", regional("states", "stateMachine:{name}"), 80),
	activityType:   byARN("Name", "Arn", regional("states", "activity:{name}"), 80),

	"AWS::Lambda::Function":     byName("FunctionName", "lambda", "function:{name}", 64),
	"AWS::Serverless::Function": byName("FunctionName", "lambda", "function:{name}", 64),
	"AWS::Lambda::Alias":        byARN("Name", "AliasArn", regional("lambda", "function:{FunctionName}:{name}"), 128),

	"AWS::DynamoDB::Table":         byName("TableName", "dynamodb", "table/{name}", 0),
	"AWS::DynamoDB::GlobalTable":   byName("TableName", "dynamodb", "table/{name}", 0),
	"AWS::Serverless::SimpleTable": byName("TableName", "dynamodb", "table/{name}", 0),
	"AWS::S3::Bucket": {name: "BucketName", longest: 63, lowerCase: true, attributes: attributes{
		"Arn": "arn:{partition}:s3:::{name}", "DomainName": "{name}.s3.{suffix}",
		"RegionalDomainName": "{name}.s3.{region}.{suffix}", "DualStackDomainName": "{name}.s3.dualstack.{region}.{suffix}",
	}},
	"AWS::SQS::Queue": {
		name: "QueueName", ref: queueURL, longest: 80, fifo: "FifoQueue",
		attributes: attributes{"Arn": regional("sqs", "{name}"), "QueueUrl": queueURL}, otherForms: []string{"http{any}/{account}/{name}"},
	},
	"AWS::SNS::Topic": {name: "TopicName", ref: regional("sns", "{name}"), fifo: "FifoTopic", attributes: attributes{"TopicArn": regional("sns", "{name}")}},

	roleType:                    {name: "RoleName", longest: 64, attributes: attributes{"Arn": "arn:{partition}:iam::{account}:role{Path}{name}"}},
	"AWS::IAM::User":            {name: "UserName", longest: 64, attributes: attributes{"Arn": "arn:{partition}:iam::{account}:user{Path}{name}"}},
	"AWS::IAM::InstanceProfile": {name: "InstanceProfileName", longest: 128, attributes: attributes{"Arn": "arn:{partition}:iam::{account}:instance-profile{Path}{name}"}},
	"AWS::IAM::ManagedPolicy":   byARN("ManagedPolicyName", "PolicyArn", "arn:{partition}:iam::{account}:policy{Path}{name}", 128),

	"AWS::Logs::LogGroup":    byName("LogGroupName", "logs", "log-group:{name}:*", 512).alsoWritten(regional("logs", "log-group:{name}")),
	"AWS::CloudWatch::Alarm": byName("AlarmName", "cloudwatch", "alarm:{name}", 0),

	busType:  byName("Name", "events", "event-bus/{name}", 0),
	ruleType: byName("Name", "events", "rule/{EventBusName}{name}", 64).alsoWritten("{any}|{name}"),
	// Stepstead finds a connection or an API destination by its name, so any id will do.
	"AWS::Events::Connection": byName("Name", "events", "connection/{name}/{id}", 64).and(attributes{"ArnForPolicy": regional("events", "connection/{name}")}),
	destinationType:           byName("Name", "events", "api-destination/{name}/{id}", 64).and(attributes{"ArnForPolicy": regional("events", "api-destination/{name}")}),
	scheduleType:              byName("Name", "scheduler", "schedule/{GroupName}/{name}", 64),
	groupType:                 byName("Name", "scheduler", "schedule-group/{name}", 64),
	pipeType:                  byName("Name", "pipes", "pipe/{name}", 64),

	// Only AWS knows the revision that ends the ARN of a task or job definition. Without one, the ARN means the latest.
	"AWS::ECS::Cluster":         byName("ClusterName", "ecs", "cluster/{name}", 0),
	"AWS::ECS::TaskDefinition":  byARN("Family", "TaskDefinitionArn", regional("ecs", "task-definition/{name}"), 0),
	"AWS::ECR::Repository":      byName("RepositoryName", "ecr", "repository/{name}", 0).and(attributes{"RepositoryUri": "{account}.dkr.ecr.{region}.{suffix}/{name}"}).inLowerCase(),
	"AWS::EKS::Cluster":         byName("Name", "eks", "cluster/{name}", 100),
	"AWS::Batch::JobQueue":      byARN("JobQueueName", "JobQueueArn", regional("batch", "job-queue/{name}"), 128),
	"AWS::Batch::JobDefinition": byARN("JobDefinitionName", "JobDefinitionArn", regional("batch", "job-definition/{name}"), 128),
	"AWS::CodeBuild::Project":   byName("Name", "codebuild", "project/{name}", 150),

	"AWS::CodePipeline::Pipeline": {name: "Name", longest: 100},
	"AWS::Glue::Job":              {name: "Name"},
	"AWS::Glue::Crawler":          {name: "Name"},
	"AWS::Glue::Workflow":         {name: "Name"},
	"AWS::Glue::Trigger":          {name: "Name"},
	"AWS::Glue::Database":         {name: "DatabaseInput.Name", lowerCase: true},
	"AWS::Glue::Table":            {name: "TableInput.Name", lowerCase: true},
	"AWS::DataBrew::Job":          {name: "Name"},
	"AWS::DataBrew::Dataset":      {name: "Name"},
	"AWS::Athena::WorkGroup":      {name: "Name", longest: 128},
	"AWS::Athena::DataCatalog":    {name: "Name", longest: 127},

	"AWS::Kinesis::Stream":                 byName("Name", "kinesis", "stream/{name}", 128),
	"AWS::KinesisFirehose::DeliveryStream": byName("DeliveryStreamName", "firehose", "deliverystream/{name}", 64),
	"AWS::RDS::DBCluster":                  {name: "DBClusterIdentifier", longest: 63, lowerCase: true, attributes: attributes{"DBClusterArn": regional("rds", "cluster:{name}")}},
	"AWS::RDS::DBInstance":                 {name: "DBInstanceIdentifier", longest: 63, lowerCase: true, attributes: attributes{"DBInstanceArn": regional("rds", "db:{name}")}},
	"AWS::Redshift::Cluster":               {name: "ClusterIdentifier", longest: 63, lowerCase: true},
	"AWS::RedshiftServerless::Workgroup":   {name: "WorkgroupName", longest: 64, lowerCase: true, attributes: attributes{"Workgroup.WorkgroupName": "{name}"}},

	// Secrets Manager takes an ARN without the six characters that it adds.
	"AWS::SecretsManager::Secret": byARN("Name", "Id", regional("secretsmanager", "secret:{name}"), 0),
	"AWS::SSM::Parameter":         {name: "Name", echoed: []string{"Type", "Value"}},
	"AWS::SSM::Document":          {name: "Name", longest: 128},
	"AWS::KMS::Alias":             {name: "AliasName"},

	"AWS::SageMaker::Endpoint":       byARN("EndpointName", "EndpointArn", regional("sagemaker", "endpoint/{name}"), 63),
	"AWS::SageMaker::EndpointConfig": byARN("EndpointConfigName", "Id", regional("sagemaker", "endpoint-config/{name}"), 63),
	"AWS::SageMaker::Model":          byARN("ModelName", "ModelArn", regional("sagemaker", "model/{name}"), 63),
	"AWS::Rekognition::Collection":   byName("CollectionId", "rekognition", "collection/{name}", 0),
	"AWS::SES::EmailIdentity":        {name: "EmailIdentity"},
	"AWS::SES::ConfigurationSet":     {name: "Name", longest: 64},
	"AWS::SES::Template":             {name: "Template.TemplateName", longest: 64},
	"AWS::ApiGateway::Stage":         {name: "StageName", longest: 128},
	"AWS::ApiGatewayV2::Stage":       {name: "StageName", longest: 128},

	// AWS makes up the ids of these. Once a flag or the deployed stack gives the id, the attributes follow from it.
	"AWS::KMS::Key":                   byName("", "kms", "key/{name}", 0).and(attributes{"KeyId": "{name}"}),
	"AWS::Cognito::UserPool":          byName("", "cognito-idp", "userpool/{name}", 0).and(attributes{"UserPoolId": "{name}"}),
	"AWS::EMRServerless::Application": byName("", "emr-serverless", "/applications/{name}", 0).and(attributes{"ApplicationId": "{name}"}),
	"AWS::ApiGateway::RestApi":        {attributes: attributes{"RestApiId": "{name}"}},
	"AWS::Serverless::Api":            {attributes: attributes{"RestApiId": "{name}"}},
	"AWS::ApiGatewayV2::Api":          {attributes: attributes{"ApiId": "{name}"}},
	"AWS::Serverless::HttpApi":        {attributes: attributes{"ApiId": "{name}", "ApiEndpoint": "https://{name}.execute-api.{region}.{suffix}"}},
	"AWS::EC2::VPC":                   {attributes: attributes{"VpcId": "{name}"}, echoed: []string{"CidrBlock"}},
	"AWS::EC2::Subnet":                {attributes: attributes{"SubnetId": "{name}"}, echoed: []string{"AvailabilityZone", "CidrBlock", "VpcId"}},
	"AWS::EC2::SecurityGroup":         {attributes: attributes{"GroupId": "{name}"}, echoed: []string{"VpcId"}},
	"AWS::EC2::Instance":              {attributes: attributes{"InstanceId": "{name}"}},
}
