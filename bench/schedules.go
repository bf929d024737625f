package main

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
)

const idleSchedulesRow = "schedules/idle"

var schedulesMeasurement = measurement{[]string{idleSchedulesRow}, (*bench).measureIdleSchedules}

// measureIdleSchedules compares a server whose schedules are not yet due with the same when it was empty.
func (b *bench) measureIdleSchedules(ctx context.Context) error {
	s, err := b.startDev(ctx)
	if err != nil {
		return err
	}
	machineARN, err := s.createMachine(ctx, standard, only("Done", `"Type":"Pass"`))
	if err != nil {
		return err
	}
	_, empty, err := b.idle(ctx, s, idleSchedulesRow+"-empty")
	if err != nil {
		return err
	}
	count := b.scaled(10_000)
	scheduler := client.New(s.url, aws.Config{Region: region, Credentials: credentials.StaticCredentialsProvider{Value: keys}})
	err = each(ctx, count, 32, func(ctx context.Context, i int) error {
		in := wire.SaveScheduleInput{ScheduleInput: wire.ScheduleInput{Name: newName()}, ScheduleSettings: wire.ScheduleSettings{
			Expression:         fmt.Sprintf("cron(%d %d %d * ? 2100)", i%60, i%23, 1+i%28),
			FlexibleTimeWindow: wire.FlexibleTimeWindow{Mode: "OFF"}, Target: wire.ScheduleTarget{ARN: machineARN, RoleARN: roleARN},
		}}
		_, err := wire.CreateSchedule.Call(ctx, scheduler, in)
		return err
	})
	if err != nil {
		return err
	}
	_, full, err := b.idle(ctx, s, idleSchedulesRow)
	if err != nil {
		return err
	}
	return b.report(row{name: idleSchedulesRow, unit: "% of a core", ours: full, baseline: &empty, target: atMost(2), note: fmt.Sprintf("%d schedules, against none", count)})
}
