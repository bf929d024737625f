package main

// examples are shown in each command's help, by the command's path.
var examples = map[string][]string{
	"stepstead": {
		`stepstead run order.asl.json --input '{"id": 1042}'`,
		`stepstead dev`,
		`source <(stepstead completion bash)`,
	},
	"stepstead dev": {
		`stepstead dev`,
		`AWS_ENDPOINT_URL=http://127.0.0.1:4566 stepstead dev   # tasks call an emulator`,
		`stepstead dev --deploy . --watch`,
		`stepstead dev --mock-config mocks.json --data-dir /tmp/trial`,
	},
	"stepstead run": {
		`stepstead run order.asl.json --input @order.json`,
		`stepstead run template.yaml#Order --parameter Stage=dev`,
		`stepstead run claim.asl.yaml --var Queue=claims --input '{"amount": 5}'`,
		`stepstead run order.asl.json --mock-config mocks.json --test-case OutOfStock`,
		`stepstead run order.asl.json --endpoint http://127.0.0.1:8083   # to see it in the console`,
	},
	"stepstead login": {
		`stepstead login --endpoint https://stepstead.example.com --issuer https://login.example.com --client stepstead-cli --scopes email,groups --role arn:aws:iam::123456789012:role/staff`,
	},
	"stepstead webhook": {
		`stepstead webhook secret shop/orders`,
	},
	"stepstead webhook secret": {
		`stepstead webhook secret shop/orders`,
		`stepstead webhook secret shop/orders --rotate`,
	},
	"stepstead validate": {
		`stepstead validate --strict statemachines/*.asl.json`,
		`stepstead validate claim.asl.yaml --var Queue=claims --express --json`,
	},
	"stepstead test": {
		`stepstead test`,
		`stepstead test claim.test.yaml --run expire --junit report.xml`,
	},
	"stepstead graph": {
		`stepstead graph order.asl.json > order.svg`,
		`stepstead graph order.asl.yaml --format mermaid --var Queue=orders`,
		`stepstead graph --execution arn:aws:states:us-east-1:123456789012:execution:order:1042 > 1042.svg`,
	},
	"stepstead triggers": {
		`stepstead triggers`,
		`stepstead triggers --machine orders --kind schedule --json`,
	},
	"stepstead triggers enable":      {`stepstead triggers enable nightly`},
	"stepstead triggers disable":     {`stepstead triggers disable shop/nightly`},
	"stepstead triggers undelivered": {`stepstead triggers undelivered`, `stepstead triggers undelivered nightly --json`},
	"stepstead triggers resend":      {`stepstead triggers resend nightly`},
	"stepstead deploy": {
		`stepstead deploy template.yaml --stack shop --parameter Stage=prod --dry-run`,
		`stepstead deploy cdk.out --endpoint https://stepstead.example.com --prune`,
		`stepstead deploy template.yaml --dry-run --write-roles roles.yaml`,
	},
	"stepstead import": {
		`stepstead import --from-profile prod --dry-run`,
		`stepstead import 'orders-*' --exclude orders-legacy --from-profile prod --from-region eu-west-1`,
	},
	"stepstead executions": {
		`stepstead executions --status running --state "Wait for approval"`,
		`stepstead executions --machine order --since 2h --group-by error`,
		`stepstead executions --machine order --where 'input.order.id = 1042' --json`,
		`stepstead executions --map-run "$MAP_RUN_ARN" --status failed --inputs > failed.json`,
		`AWS_PROFILE=stepstead stepstead executions --endpoint https://stepstead.example.com`,
	},
	"stepstead machines": {`stepstead machines`, `stepstead machines --region eu-west-1 --json`},
	"stepstead pause":    {`stepstead pause orders`},
	"stepstead resume":   {`stepstead resume orders`},
	"stepstead cap":      {`stepstead cap orders 20`, `stepstead cap orders none`},
	"stepstead start": {
		`stepstead start order:live --name order-1042 --input @order.json`,
		`stepstead start order --input '{"id": 1042}' --wait`,
	},
	"stepstead describe": {`stepstead describe arn:aws:states:us-east-1:123456789012:execution:order:1042`},
	"stepstead history":  {`stepstead history "$ARN" --data`, `stepstead history "$(stepstead start order)" --follow`},
	"stepstead record": {
		`stepstead record "$ARN" order-1042.test.yaml`,
		`stepstead record "$ARN" order-1042.test.yaml --definition order.asl.yaml --var Queue=orders`,
	},
	"stepstead erase": {
		`stepstead erase arn:aws:states:us-east-1:123456789012:execution:order:1042`,
	},
	"stepstead rerun": {
		`stepstead rerun arn:aws:states:us-east-1:123456789012:execution:order:1042`,
		`stepstead rerun --machine order --error OrderUndone --since 2h --dry-run`,
		`stepstead rerun --map-run "$MAP_RUN_ARN" --status failed`,
	},
	"stepstead stop": {
		`stepstead stop arn:aws:states:us-east-1:123456789012:execution:order:1042`,
		`stepstead stop --machine order --state "Wait for approval" --until 30d --yes`,
	},
	"stepstead bulk": {
		`stepstead bulk`,
		`stepstead bulk order:k3x7q2mz5tfa --cancel`,
	},
	"stepstead redrive": {
		`stepstead redrive arn:aws:states:us-east-1:123456789012:execution:order:1042`,
		`stepstead redrive "$ARN" --revision latest --dry-run`,
		`stepstead redrive --machine order --error CourierDown --rate 5/s`,
	},
	"stepstead serve": {
		`stepstead serve --config stepstead.yaml --access-keys access.yaml`,
		`stepstead serve --config stepstead.yaml --listen 0.0.0.0:8083`,
	},
	"stepstead worker": {
		`TEMPORAL_ADDRESS=temporal:7233 stepstead worker --config stepstead.yaml`,
		`stepstead worker --config stepstead.yaml --deployment-name stepstead --build-id v1.3.0`,
	},
	"stepstead migrate":   {`stepstead migrate --database-url-file db.url`},
	"stepstead doctor":    {`TEMPORAL_ADDRESS=temporal:7233 stepstead doctor --config stepstead.yaml`},
	"stepstead retention": {`stepstead retention --database-url-file db.url`, `stepstead retention 30d --config stepstead.yaml --yes`},
	"stepstead promote":   {`stepstead promote --deployment-name stepstead --build-id v1.3.0`},
	"stepstead replay": {
		`stepstead replay --installation k62rb5wf --key-file stepstead.key`,
		`stepstead replay --installation k62rb5wf --key-file stepstead.key --limit 0 --rate 50 --json`,
		`temporal workflow show --workflow-id "$ID" --output json > history.json`,
		`stepstead replay history.json --key-file stepstead.key`,
	},
	"stepstead restored": {
		`stepstead restored store --config stepstead.yaml`,
		`stepstead restored both --config stepstead.yaml --json > report.json`,
		`stepstead restored copy --config drill.yaml`,
	},
	"stepstead init": {`stepstead init production --database-url-file db.url --image registry.example.com/stepstead:v0.1.0 --temporal-address temporal:7233`},
	"stepstead account": {
		`stepstead account --config stepstead.yaml`,
		`stepstead account 123456789012 --starts-per-second 50 --open-executions 10000 --stored-bytes 20GiB --own-retention 30d`,
	},
	"stepstead access": {`stepstead access list --config stepstead.yaml`},
	"stepstead access add": {
		`stepstead access add checkout --account 123456789012 --policy checkout.yaml --access-keys access.yaml`,
		`stepstead access add checkout --expires 90d --config stepstead.yaml`,
	},
	"stepstead access list":   {`stepstead access list --access-keys access.yaml --database-url-file db.url`},
	"stepstead access expire": {`stepstead access expire AKIACHECKOUT 7d --access-keys access.yaml`},
	"stepstead key": {
		`stepstead key generate stepstead.key`,
		`stepstead key list stepstead.key`,
	},
	"stepstead key generate": {`stepstead key generate stepstead.key`},
	"stepstead key add":      {`ID=$(stepstead key add stepstead.key)`},
	"stepstead key promote":  {`stepstead key promote stepstead.key "$ID"`},
	"stepstead key list":     {`stepstead key list stepstead.key`, `stepstead key list --config stepstead.yaml --open-only`},
	"stepstead key reseal":   {`stepstead key reseal --config stepstead.yaml`, `stepstead key reseal --data-dir .stepstead`},
}
