package main

import "testing"

func TestSizes(t *testing.T) {
	for text, want := range map[string]size{
		"2GiB": 2 << 30, "2GB": 2e9, "2g": 2 << 30, " 1.5 MiB ": 3 << 19, "512": 512, "3kb": 3000, "1Ti": 1 << 40,
		"": 0, "0": 0, "-1GB": 0, "lots": 0, "1,5GB": 0, "2 GiBs": 0, "99999999TB": 0, // refused
	} {
		var got size
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d and %v, want %d", text, got, err, want)
		}
	}
}
